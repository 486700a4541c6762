#include "binary/data/typing.h"

#include "binary/data/tracker.h"
#include "x86/operands.h"

// A state takes 2 KiB for each block.
#define MOST_BLOCKS 16384
#define MOST_ROUNDS 32

// Each instruction is run several times, and decoding costs more than tracking. One takes 1 KiB.
#define MOST_KEPT_DECODED 4096

// A register that DWARF describes from some instruction on.
struct declaration {
    uint32_t insn;
    const struct local *local;
};

struct block_work {
    struct machine_state entry;
    size_t first_declaration;
    bool is_reached;
    bool is_due;
};

struct decoded {
    uint32_t index; // in the graph, or X86_NONE
    struct x86_insn insn;
};

struct analysis {
    const struct x86_cfg *cfg;
    struct tracker tracker;
    VEC(struct declaration) declarations; // by instruction
    struct block_work *blocks;
    struct decoded *decoded;           // by index, modulo their number
    struct typed_access_vec *accesses; // NULL until the states have settled
};

static void analysis_deinit(struct analysis *analysis)
{
    vec_deinit(&analysis->declarations);
    free(analysis->blocks);
    free(analysis->decoded);
}

static struct decoded *decoded_create(const struct x86_cfg *cfg)
{
    size_t count = MIN(cfg->insns.count, MOST_KEPT_DECODED);
    struct decoded *all = xmalloc(count * sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i].index = X86_NONE;
    return all;
}

// NULL where the bytes do not decode.
static const struct x86_insn *decode(struct analysis *analysis, uint32_t index)
{
    struct decoded *kept = &analysis->decoded[index % MOST_KEPT_DECODED];
    if (kept->index != index)
        kept->index = x86_cfg_decode(analysis->cfg, index, &kept->insn) ? index : X86_NONE;
    return kept->index == index ? &kept->insn : NULL;
}

// Within a block, a declaration carries on by itself.
static void declare_over_range(struct analysis *analysis, const struct local *local)
{
    const struct x86_cfg *cfg = analysis->cfg;
    uint32_t insn = x86_cfg_insn_at(cfg, local->range.start);
    while (insn < cfg->insns.count && range_holds(local->range, cfg->insns.items[insn].address)) {
        vec_push(&analysis->declarations, (struct declaration){ insn, local });
        insn = x86_block_end(&cfg->blocks.items[cfg->insns.items[insn].block]);
    }
}

static int compare_declarations(const void *left, const void *right)
{
    const struct declaration *a = left, *b = right;
    return COMPARE(a->insn, b->insn) ?: COMPARE(a->local, b->local);
}

static void list_declarations(struct analysis *analysis)
{
    vec_foreach (local, &analysis->tracker.locals->in_registers)
        declare_over_range(analysis, local);
    vec_sort(&analysis->declarations, compare_declarations);
    for (size_t i = analysis->declarations.count; i-- > 0;) {
        uint32_t block = analysis->cfg->insns.items[analysis->declarations.items[i].insn].block;
        analysis->blocks[block].first_declaration = i;
    }
}

static void try_anchor(const struct machine_state *state, ZydisRegister reg,
                       struct typed_access *access)
{
    enum x86_gpr gpr = x86_gpr_of(reg);
    if (gpr == X86_GPR_COUNT || !access->target.type)
        return;
    struct content held = state->gpr[gpr];
    if (held.type && held.type == access->target.type && held.slack % held.type->size == 0) {
        access->anchor = gpr;
        access->anchor_offset = held.offset;
    }
}

static void note_access(struct analysis *analysis, const struct x86_insn *insn)
{
    const ZydisDecodedOperand *memory = x86_memory_operand(insn);
    if (!memory)
        return;
    struct typed_access access = {
        .range = { insn->address, insn->address + insn->info.length },
        .target = tracker_target(&analysis->tracker, insn, memory),
        .anchor = X86_GPR_COUNT,
    };
    if (access.target.kind != CONTENT_POINTER)
        return;
    try_anchor(&analysis->tracker.state, memory->mem.index, &access);
    try_anchor(&analysis->tracker.state, memory->mem.base, &access);
    vec_push(analysis->accesses, access);
}

static void run_block(struct analysis *analysis, uint32_t index)
{
    const struct x86_block *block = &analysis->cfg->blocks.items[index];
    size_t next = analysis->blocks[index].first_declaration;
    analysis->tracker.state = analysis->blocks[index].entry;
    state_forget_roots(&analysis->tracker.state);
    for (uint32_t i = block->first_insn; i < x86_block_end(block); i++) {
        for (; next < analysis->declarations.count && analysis->declarations.items[next].insn == i;
             next++)
            tracker_declare(&analysis->tracker, analysis->declarations.items[next].local);
        const struct x86_insn *insn = decode(analysis, i);
        if (!insn)
            continue;
        if (analysis->accesses)
            note_access(analysis, insn);
        tracker_step(&analysis->tracker, insn);
    }
}

static void reach(struct block_work *block, const struct machine_state *state)
{
    if (block->is_reached) {
        block->is_due |= state_join(&block->entry, state);
        return;
    }
    block->entry = *state;
    block->is_reached = block->is_due = true;
}

// Returns whether any block was due.
static bool run_round(struct analysis *analysis)
{
    bool has_worked = false;
    for (uint32_t i = 0; i < analysis->cfg->blocks.count; i++) {
        if (!analysis->blocks[i].is_due)
            continue;
        has_worked = true;
        analysis->blocks[i].is_due = false;
        run_block(analysis, i);
        x86_foreach_edge (next, &analysis->cfg->blocks.items[i].successors)
            reach(&analysis->blocks[*next], &analysis->tracker.state);
    }
    return has_worked;
}

void typing_analyze(const struct x86_cfg *cfg, const struct locals *locals, struct types *types,
                    struct globals *globals, struct typed_access_vec *accesses)
{
    if (cfg->entry == X86_NONE || cfg->blocks.count > MOST_BLOCKS)
        return;
    AUTO(analysis_deinit)
    struct analysis analysis = {
        .cfg = cfg,
        .tracker = { .types = types, .globals = globals, .locals = locals },
        .blocks = new_array(struct block_work, cfg->blocks.count),
        .decoded = decoded_create(cfg),
    };
    list_declarations(&analysis);
    struct machine_state *start = &analysis.tracker.state;
    state_init(start);
    start->gpr[X86_RSP] = (struct content){ CONTENT_FRAME, .offset = -(int64_t)sizeof(uint64_t) };
    reach(&analysis.blocks[cfg->entry], start);
    for (int round = 0; run_round(&analysis); round++) {
        if (round == MOST_ROUNDS)
            return;
    }
    analysis.accesses = accesses;
    for (uint32_t i = 0; i < cfg->blocks.count; i++) {
        if (analysis.blocks[i].is_reached)
            run_block(&analysis, i);
    }
}
