#include "binary/cfi.h"

#include <dwarf.h>

#include "binary/cfi_rule.h"
#include "binary/debug_file.h"
#include "binary/dwarf_file.h"
#include "binary/eh_frame.h"
#include "binary/layout.h"

// Keyed by twice the address, plus one for a return address.
MAP_TYPE(rule_map, uint64_t, struct cfi_rule);

struct cfi {
    struct rule_map rules;
    struct arena arena;
    struct image *image;
    bool has_sought_eh_frame;
    bool has_sought_debug_frame;
    Dwarf_CFI *eh_frame;
    struct image *debug_file;
    struct dwarf_file *debug_frame;
    struct cfi_deducer deducer;
    bool has_functions;
    struct range_vec functions;
};

struct cfi *cfi_create(struct image *image)
{
    struct cfi *cfi = new_object(struct cfi);
    cfi->image = image;
    cfi->deducer = (struct cfi_deducer){ image, .arena = &cfi->arena, .go = go_table_find(image) };
    return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
    if (!cfi)
        return;
    cfi_deducer_deinit(&cfi->deducer);
    dwarf_file_destroy(cfi->debug_frame);
    image_destroy(cfi->debug_file);
    dwarf_cfi_end(cfi->eh_frame);
    arena_deinit(&cfi->arena);
    rule_map_deinit(&cfi->rules);
    vec_deinit(&cfi->functions);
    free(cfi);
}

struct address_range cfi_function_at(struct cfi *cfi, uint64_t address)
{
    if (!cfi->has_functions) {
        cfi->has_functions = true;
        eh_frame_ranges(cfi->image, &cfi->functions);
        ranges_sort(&cfi->functions);
    }
    const struct address_range *function = ranges_find(&cfi->functions, address);
    return function ? *function : (struct address_range){ 0 };
}

static Dwarf_CFI *eh_frame(struct cfi *cfi)
{
    if (!cfi->has_sought_eh_frame) {
        cfi->has_sought_eh_frame = true;
        cfi->eh_frame = dwarf_getcfi_elf(image_elf(cfi->image));
        cfi->deducer.eh_frame = cfi->eh_frame;
    }
    return cfi->eh_frame;
}

static Dwarf_CFI *debug_frame(struct cfi *cfi)
{
    if (!cfi->has_sought_debug_frame) {
        cfi->has_sought_debug_frame = true;
        if (!dwarf_file_has(cfi->image, "frame"))
            cfi->debug_file = debug_file_find(cfi->image, SEARCH_DISK, NULL);
        struct image *holder = cfi->debug_file ?: cfi->image;
        // Most files have none, and a stack that needed it is reported as truncated.
        error_destroy(dwarf_file_open(holder, DWARF_FRAMES, &cfi->debug_frame));
    }
    return cfi->debug_frame ? dwarf_getcfi(cfi->debug_frame->dwarf) : NULL;
}

static struct cfi_rule make_rule(struct cfi *cfi, uint64_t address, bool is_return)
{
    struct cfi_rule rule = { .kind = RULE_NONE };
    if (!image_is_x86_64(cfi->image) || cfi_deduce_go(&cfi->deducer, address, is_return, &rule) ||
        cfi_rule_compile(eh_frame(cfi), address, &cfi->arena, &rule) ||
        cfi_rule_compile(debug_frame(cfi), address, &cfi->arena, &rule))
        return rule;
    return cfi_deduce(&cfi->deducer, address, is_return);
}

static const struct cfi_rule *find_rule(struct cfi *cfi, uint64_t address, bool is_return)
{
    bool is_new;
    struct cfi_rule *rule = rule_map_get(&cfi->rules, address << 1 | is_return, &is_new);
    if (is_new)
        *rule = make_rule(cfi, address, is_return);
    return rule;
}

// Compilers leave a register's rule in place after an epilogue has popped it. Its slot is then
// below the stack pointer, where a copy of the stack does not reach.
static bool was_popped(const struct cfi_frame *frame, uint64_t slot)
{
    return !frame->is_return && slot < frame->regs.gpr[X86_RSP];
}

static enum cfi_result step_simple(const struct cfi_rule *rule, const struct cfi_memory *memory,
                                   struct cfi_frame *frame)
{
    if (!(frame->known >> rule->cfa_register & 1))
        return CFI_NO_RULE;
    uint64_t cfa = frame->regs.gpr[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    uint64_t ip;
    if (!memory->read(memory->context, cfa - 8, &ip))
        return CFI_UNREADABLE;

    uint32_t known = (frame->known & CFI_CALLEE_SAVED) | 1u << X86_RSP;
    for (unsigned i = 0; i < rule->saved_count; i++) {
        unsigned gpr = rule->saved[i].gpr;
        uint64_t slot = cfa - 8 * (uint64_t)rule->saved[i].words_below_cfa;
        uint64_t value;
        if (memory->read(memory->context, slot, &value)) {
            frame->regs.gpr[gpr] = value;
            known |= 1u << gpr;
        } else if (!was_popped(frame, slot)) {
            known &= ~(1u << gpr);
        }
    }
    frame->regs.gpr[X86_RSP] = cfa;
    frame->regs.ip = ip;
    frame->known = known;
    frame->is_return = true;
    frame->is_deduced = false;
    return CFI_STEPPED;
}

// Sets *slot if the value is in memory.
static enum cfi_result fetch(const struct expression *expression, const struct cfi_inputs *inputs,
                             uint64_t *slot, uint64_t *value)
{
    enum cfi_result result = cfi_evaluate(expression->ops, expression->count, inputs, value);
    if (result != CFI_STEPPED || !expression->is_address)
        return result;
    *slot = *value;
    const struct cfi_memory *memory = inputs->memory;
    return memory->read(memory->context, *slot, value) ? CFI_STEPPED : CFI_UNREADABLE;
}

// In a realigned frame gcc says that %rbp is saved where %rbp points, and goes on saying so after
// the epilogue has restored it. By then it no longer points into this frame.
static bool has_left_realigned_frame(const struct expression *rbp_rule,
                                     const struct cfi_inputs *inputs)
{
    const struct cfi_frame *frame = inputs->frame;
    struct address_range own = { frame->regs.gpr[X86_RSP], inputs->cfa };
    return !frame->is_return && rbp_rule->is_address &&
           rbp_rule->ops[rbp_rule->count - 1].atom == DW_OP_breg6 &&
           !range_holds(own, frame->regs.gpr[X86_RBP]);
}

static void restore(const struct expression *expression, const struct cfi_inputs *inputs,
                    unsigned gpr, struct cfi_frame *caller)
{
    if (gpr == X86_RBP && has_left_realigned_frame(expression, inputs))
        return;
    uint64_t slot = UINT64_MAX, value;
    if (fetch(expression, inputs, &slot, &value) == CFI_STEPPED) {
        caller->regs.gpr[gpr] = value;
        caller->known |= 1u << gpr;
    } else if (gpr == X86_RSP || !was_popped(inputs->frame, slot)) {
        caller->known &= ~(1u << gpr);
    }
}

static enum cfi_result step_general(const struct general_rule *rule,
                                    const struct cfi_memory *memory, struct cfi_frame *frame)
{
    struct cfi_inputs inputs = { .frame = frame, .memory = memory };
    struct cfi_frame caller = {
        .regs = frame->regs,
        .known = (frame->known & CFI_CALLEE_SAVED) | 1u << X86_RSP,
        .is_return = !rule->is_signal_frame,
    };
    uint64_t slot;
    enum cfi_result result = cfi_evaluate(rule->cfa.ops, rule->cfa.count, &inputs, &inputs.cfa);
    if (result == CFI_STEPPED)
        result = fetch(&rule->registers[CFI_IP], &inputs, &slot, &caller.regs.ip);
    if (result != CFI_STEPPED)
        return result;

    caller.regs.gpr[X86_RSP] = inputs.cfa;
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        if (rule->registers[gpr].count)
            restore(&rule->registers[gpr], &inputs, gpr, &caller);
    }
    if (!(caller.known >> X86_RSP & 1))
        return CFI_UNREADABLE;
    *frame = caller;
    return CFI_STEPPED;
}

// What lies below the stack pointer has yet to be stored, or has been given up.
static enum cfi_result evaluate(struct x86_value value, const struct cfi_memory *memory,
                                const struct cfi_frame *frame, uint64_t *result)
{
    if (!value.is_known || !(frame->known >> value.gpr & 1))
        return CFI_NO_RULE;
    *result = frame->regs.gpr[value.gpr] + (uint64_t)value.offsets[0];
    for (unsigned i = 1; i <= value.loads; i++) {
        if (*result < frame->regs.gpr[X86_RSP])
            return CFI_NO_RULE;
        if (!memory->read(memory->context, *result, result))
            return CFI_UNREADABLE;
        *result += (uint64_t)value.offsets[i];
    }
    return CFI_STEPPED;
}

enum cfi_result cfi_step_scanned(const struct x86_caller *rule, const struct cfi_memory *memory,
                                 struct cfi_frame *frame)
{
    struct cfi_frame caller = { .is_return = !rule->was_interrupted,
                                .is_deduced = !rule->was_interrupted };
    enum cfi_result result = evaluate(rule->ip, memory, frame, &caller.regs.ip);
    if (result != CFI_STEPPED)
        return result;
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        if (evaluate(rule->gpr[gpr], memory, frame, &caller.regs.gpr[gpr]) == CFI_STEPPED)
            caller.known |= 1u << gpr;
    }
    if (!(caller.known >> X86_RSP & 1))
        return CFI_NO_RULE;
    *frame = caller;
    return CFI_STEPPED;
}

enum cfi_result cfi_step(struct cfi *cfi, uint64_t bias, const struct cfi_memory *memory,
                         struct cfi_frame *frame)
{
    const struct cfi_rule *rule = find_rule(cfi, cfi_frame_address(frame) - bias, frame->is_return);
    switch (rule->kind) {
    case RULE_CLONE:
        if (!(frame->known >> X86_RAX & 1))
            return CFI_NO_RULE;
        return frame->regs.gpr[X86_RAX] ? step_simple(rule, memory, frame) : CFI_ROOT;
    case RULE_SIMPLE:
        return step_simple(rule, memory, frame);
    case RULE_GENERAL:
        return step_general(rule->general, memory, frame);
    case RULE_SCANNED:
        return cfi_step_scanned(rule->scanned, memory, frame);
    case RULE_ROOT:
        return CFI_ROOT;
    default:
        return CFI_NO_RULE;
    }
}
