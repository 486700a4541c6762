// Unwinding by reading instructions, judged by the tables of a library that has them.
#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "binary/cfi_rule.h"
#include "binary/eh_frame.h"
#include "binary/layout.h"
#include "unit.h"
#include "x86/operands.h"

#define FUNCTION_STEP 7
#define LIMIT 20000

struct score {
    size_t asked, answered, wrong;
};

// A rule in terms of another register may be just as right.
static void judge(struct score *score, const struct cfi_rule *truth, bool is_found,
                  const struct x86_caller *caller)
{
    score->asked++;
    score->answered += is_found;
    struct x86_value ip = caller->ip;
    if (is_found && ip.gpr == truth->cfa_register)
        score->wrong += ip.loads != 1 || ip.offsets[0] != truth->cfa_offset - 8;
}

TEST(scans_agree_with_the_tables_of_the_c_library)
{
    Dl_info library;
    assert_true(dladdr((void *)gnu_get_libc_version, &library));
    AUTO_PTR(image_destroy) struct image *image = NULL;
    assert_ok(image_open(library.dli_fname, &image));
    Dwarf_CFI *table = dwarf_getcfi_elf(image_elf(image));
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct range_vec functions = { 0 };
    eh_frame_ranges(image, &functions);

    struct x86_code_reader code = cfi_code_reader(image);
    struct score onwards = { 0 }, from_entry = { 0 };
    for (size_t i = 0; i < functions.count; i += FUNCTION_STEP) {
        struct address_range function = functions.items[i];
        struct cfi_rule entry, truth;
        cfi_rule_compile(table, function.start, &arena, &entry);
        struct x86_insn insn;
        size_t count = 0;
        for (uint64_t at = function.start;
             at < function.end && code.decode(code.context, at, &insn); at += insn.info.length) {
            bool is_call = x86_flow_is_call(insn.flow);
            if (count++ % 5 || insn.info.mnemonic == ZYDIS_MNEMONIC_NOP ||
                !cfi_rule_compile(table, at, &arena, &truth) || truth.kind != RULE_SIMPLE)
                continue;
            uint64_t ip = is_call ? at + insn.info.length : at;
            struct x86_caller caller = { 0 };
            judge(&onwards, &truth, x86_scan_to_return(code, ip, is_call, LIMIT, &caller), &caller);
            if (entry.cfa_offset == 8)
                judge(&from_entry, &truth,
                      x86_scan_from_entry(code, function.start, ip, 1000, &caller), &caller);
        }
    }
    dwarf_cfi_end(table);
    assert_true(onwards.asked > 1000 && from_entry.asked > 1000);
    assert_true(onwards.answered > onwards.asked * 9 / 10);
    assert_true(onwards.wrong < onwards.answered / 100);
    assert_true(from_entry.answered > from_entry.asked / 2);
    assert_true(from_entry.wrong < from_entry.answered / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scans_agree_with_the_tables_of_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
