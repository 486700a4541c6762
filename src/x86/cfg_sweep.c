// Decodes a function's ranges from start to end.
#include "x86/cfg_builder.h"
#include "x86/skim.h"

struct sweep {
    struct cfg_builder *builder;
    const uint8_t *bytes;
    uint64_t start;
    size_t size;
    bool *is_target; // for each byte: whether a jump seen so far leads there
    bool is_adrift;  // nothing is known to lead here, so this may be data
};

// The array that the instruction takes the address of or, in code that is not PIE, indexes; or 0.
static uint64_t array_address(const struct x86_outline *insn)
{
    return insn->absolute ?: insn->mnemonic == ZYDIS_MNEMONIC_LEA ? insn->rip_operand : 0;
}

static void add_insn(struct sweep *sweep, const struct x86_outline *insn)
{
    struct cfg_builder *builder = sweep->builder;
    struct insn_note note = { .target = insn->target, .target_insn = X86_NONE };
    if (insn->flow == X86_FLOW_INDIRECT_JUMP || insn->flow == X86_FLOW_INDIRECT_CALL)
        note.target = insn->rip_operand;
    if (insn->flow == X86_FLOW_INDIRECT_JUMP && !note.target)
        vec_push(&builder->open_jumps, (uint32_t)builder->notes.count);
    if (x86_flow_is_call(insn->flow))
        note.never_returns = is_known_not_to_return(&builder->cfg->program, note.target);

    uint64_t array = array_address(insn);
    if (array)
        vec_push(&builder->data_addresses, array);
    vec_push(&builder->notes, note);
    vec_push(&builder->cfg->insns, (struct x86_cfg_insn){
                                       .address = insn->address,
                                       .length = insn->length,
                                       .flow = (uint8_t)insn->flow,
                                       .mnemonic = (uint16_t)insn->mnemonic,
                                   });
}

// Control is taken to pass over such a byte: it may begin an instruction that is newer than Zydis.
static void add_unknown_byte(struct sweep *sweep, size_t offset)
{
    struct x86_outline unknown = { .address = sweep->start + offset, .length = 1 };
    add_insn(sweep, &unknown);
    sweep->is_adrift = true;
}

// Data among the code can decode as an instruction that swallows the start of the next real one.
static bool hides_target(const struct sweep *sweep, size_t offset, size_t length)
{
    return sweep->is_adrift && memchr(&sweep->is_target[offset + 1], true, length - 1);
}

static size_t sweep_insn(struct sweep *sweep, size_t offset)
{
    if (sweep->is_target[offset])
        sweep->is_adrift = false;

    struct x86_outline insn;
    if (!x86_skim(sweep->bytes + offset, sweep->size - offset, sweep->start + offset, &insn) ||
        hides_target(sweep, offset, insn.length)) {
        add_unknown_byte(sweep, offset);
        return 1;
    }
    add_insn(sweep, &insn);

    // A jump into the very next instruction skips a lock prefix, as glibc does with one thread.
    size_t target = insn.target - sweep->start;
    bool skips_prefix = target == offset + insn.length + 1 && insn.flow == X86_FLOW_BRANCH;
    if (insn.target && target < sweep->size && !skips_prefix)
        sweep->is_target[target] = true;
    if (insn.flow != X86_FLOW_NEXT && insn.flow != X86_FLOW_BRANCH && !x86_flow_is_call(insn.flow))
        sweep->is_adrift = true;
    return insn.length;
}

static void sweep_range(struct cfg_builder *builder, struct x86_range range)
{
    const struct x86_program *program = &builder->cfg->program;
    struct sweep sweep = { .builder = builder, .start = range.start };
    sweep.bytes = program->bytes_at(program->context, range.start, &sweep.size);
    if (!sweep.bytes || !sweep.size)
        return;
    sweep.size = MIN(sweep.size, range.end - range.start);

    AUTO_FREE bool *is_target = new_array(bool, sweep.size);
    sweep.is_target = is_target;
    for (size_t offset = 0; offset < sweep.size;)
        offset += sweep_insn(&sweep, offset);
}

static void mark_targets(struct cfg_builder *builder)
{
    const struct x86_cfg *cfg = builder->cfg;
    for (size_t i = 0; i < cfg->insns.count; i++) {
        enum x86_flow flow = cfg->insns.items[i].flow;
        if (flow != X86_FLOW_BRANCH && flow != X86_FLOW_JUMP)
            continue;
        struct insn_note *note = &builder->notes.items[i];
        note->target_insn = x86_cfg_insn_at(cfg, note->target);
        if (note->target_insn != X86_NONE)
            builder->notes.items[note->target_insn].is_target = true;
    }
}

// Compiled code averages about four bytes an instruction. A range's size is not trusted.
static void reserve_insns(struct cfg_builder *builder)
{
    size_t expected = 0;
    vec_foreach (range, &builder->ranges)
        expected += MIN(range->end - range->start, MIB) / 4;
    vec_reserve(&builder->notes, expected);
    vec_reserve(&builder->cfg->insns, expected);
}

void cfg_sweep(struct cfg_builder *builder)
{
    reserve_insns(builder);
    vec_foreach (range, &builder->ranges)
        sweep_range(builder, *range);
    mark_targets(builder);
}
