#include "x86/cfg.h"

#include "x86/cfg_builder.h"
#include "x86/operands.h"

// How far before a tail call's jump the epilogue may end.
#define EPILOGUE_REACH 12

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct x86_range *)a)->start, ((const struct x86_range *)b)->start);
}

// Sorts the ranges, and trims those that overlap.
static void set_ranges(struct cfg_builder *builder, const struct x86_range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vec_push(&builder->ranges, ranges[i]);
    vec_sort(&builder->ranges, compare_ranges);

    uint64_t covered = 0;
    builder->ranges.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct x86_range range = builder->ranges.items[i];
        range.start = MAX(range.start, covered);
        if (range.start < range.end) {
            vec_push(&builder->ranges, range);
            covered = range.end;
        }
    }
}

static bool follows_epilogue(const struct x86_cfg *cfg, uint32_t jump)
{
    uint32_t first = cfg->blocks.items[cfg->insns.items[jump].block].first_insn;
    for (uint32_t i = jump; i-- > first && jump - i <= EPILOGUE_REACH;) {
        struct x86_insn insn;
        if (!x86_cfg_decode(cfg, i, &insn) || x86_flow_is_call(insn.flow))
            return false;
        if (x86_written_registers(&insn) & x86_reg_bit(ZYDIS_REGISTER_RSP))
            return insn.info.mnemonic != ZYDIS_MNEMONIC_PUSH &&
                   insn.info.mnemonic != ZYDIS_MNEMONIC_SUB;
    }
    return false;
}

// Code that nothing leads to is there for some jump, as when a threaded interpreter keeps its
// labels in the program that it runs. Where there is none, the jumps can only be tail calls.
static bool guess_open_jumps(struct cfg_builder *builder)
{
    struct x86_cfg *cfg = builder->cfg;
    struct jump_table guess = { 0 };
    vec_foreach (jump, &builder->open_jumps) {
        if (!follows_epilogue(cfg, *jump))
            vec_push(&guess.jumps, *jump);
    }
    if (!guess.jumps.count)
        return false;

    vec_foreach (block, &cfg->blocks) {
        if (!block->predecessors.count && !block->is_padding &&
            block->first_insn != builder->entry_insn)
            vec_push(&guess.targets, block->first_insn);
    }
    if (!guess.targets.count) {
        vec_deinit(&guess.jumps);
        return false;
    }
    cfg->unresolved_jumps = (uint32_t)guess.jumps.count;
    vec_push(&builder->tables, guess);
    return true;
}

static void builder_deinit(struct cfg_builder *builder)
{
    vec_foreach (table, &builder->tables) {
        vec_deinit(&table->jumps);
        vec_deinit(&table->targets);
    }
    vec_deinit(&builder->tables);
    vec_deinit(&builder->data_addresses);
    vec_deinit(&builder->open_jumps);
    vec_deinit(&builder->notes);
    vec_deinit(&builder->ranges);
}

struct x86_cfg *x86_cfg_create(const struct x86_program *program, const struct x86_range *ranges,
                               size_t range_count)
{
    struct x86_cfg *cfg = new_object(struct x86_cfg);
    cfg->program = *program;
    cfg->entry = X86_NONE;

    AUTO(builder_deinit) struct cfg_builder builder = { .cfg = cfg };
    set_ranges(&builder, ranges, range_count);
    cfg_sweep(&builder);
    builder.entry_insn = range_count ? x86_cfg_insn_at(cfg, ranges[0].start) : X86_NONE;
    if (builder.entry_insn != X86_NONE)
        builder.notes.items[builder.entry_insn].is_target = true;

    cfg_link(&builder);
    cfg_resolve_jump_tables(&builder);
    if (cfg_infer_dead_ends(&builder))
        cfg_link(&builder);
    if (guess_open_jumps(&builder))
        cfg_link(&builder);
    return cfg;
}

void x86_cfg_destroy(struct x86_cfg *cfg)
{
    if (!cfg)
        return;
    vec_deinit(&cfg->insns);
    vec_deinit(&cfg->blocks);
    free(cfg->edge_storage);
    free(cfg);
}

uint32_t x86_cfg_insn_at(const struct x86_cfg *cfg, uint64_t address)
{
    size_t low = 0;
    size_t high = cfg->insns.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct x86_cfg_insn *insn = &cfg->insns.items[middle];
        if (address < insn->address)
            high = middle;
        else if (address - insn->address >= insn->length)
            low = middle + 1;
        else
            return (uint32_t)middle;
    }
    return X86_NONE;
}

uint32_t x86_cfg_block_at(const struct x86_cfg *cfg, uint64_t address)
{
    uint32_t index = x86_cfg_insn_at(cfg, address);
    return index == X86_NONE ? X86_NONE : cfg->insns.items[index].block;
}

bool x86_cfg_decode(const struct x86_cfg *cfg, uint32_t index, struct x86_insn *insn)
{
    const struct x86_cfg_insn *place = &cfg->insns.items[index];
    if (place->mnemonic == ZYDIS_MNEMONIC_INVALID)
        return false;
    size_t size;
    const uint8_t *bytes = cfg->program.bytes_at(cfg->program.context, place->address, &size);
    return bytes && x86_decode(bytes, MIN(size, place->length), place->address, insn);
}
