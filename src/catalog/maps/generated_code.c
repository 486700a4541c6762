#include "catalog/maps/generated_code.h"

#include "base/clock.h"
#include "target/memory.h"

// Enough for trampolines and small kernels. Whole functions of a JIT compiler keep a frame pointer.
#define SCAN_LIMIT 128
#define RULE_LIFETIME (250 * NS_PER_MS)

void generated_code_deinit(struct generated_code *code)
{
    generated_rule_map_deinit(&code->rules);
    jit_rules_deinit(&code->given);
}

static bool decode_live(void *context, uint64_t address, struct x86_insn *insn)
{
    struct generated_code *code = context;
    uint64_t offset = address - code->window_start;
    if (offset < code->window_size &&
        x86_decode(code->window + offset, code->window_size - offset, address, insn))
        return true;
    code->window_start = address;
    code->window_size = memory_read(code->pid, address, code->window, sizeof code->window);
    return x86_decode(code->window, code->window_size, address, insn);
}

struct x86_code_reader generated_code_reader(struct generated_code *code)
{
    return (struct x86_code_reader){ decode_live, code };
}

const struct generated_rule *generated_code_rule(struct generated_code *code,
                                                 const struct jit_site *site, uint64_t ip,
                                                 bool is_return)
{
    uint64_t now = clock_now();
    if (now > code->expiry_time) {
        generated_rule_map_deinit(&code->rules);
        code->window_size = 0;
        code->expiry_time = now + RULE_LIFETIME;
    }
    bool is_new;
    struct generated_rule *rule =
        generated_rule_map_get(&code->rules, ip << 1 | is_return, &is_new);
    if (!is_new)
        return rule;
    int dump = site ? site->dump_fd : -1;
    if (dump >= 0)
        rule->given = jit_rules_find(&code->given, dump, ip - is_return);
    if (!x86_scan_to_return(generated_code_reader(code), ip, is_return, SCAN_LIMIT, &rule->scanned))
        rule->scanned.ip.is_known = false;
    return rule;
}
