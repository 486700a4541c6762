// A loop is a strongly connected set of blocks, and its inner loops are the sets that stay so
// without its header. That gives the natural loops of a reducible graph, and needs no special case
// for the rest. Each level of nesting takes linear time.
#include "x86/loops.h"

#include "x86/cycles.h"
#include "x86/shared_header.h"

#define DEPTH_LIMIT 32

struct forest_builder {
    struct x86_loops *forest;
    struct cycle_finder finder;
    bool *is_reachable; // from the entry, for each block
};

static bool *find_reachable(const struct x86_cfg *cfg)
{
    bool *is_reachable = new_array(bool, cfg->blocks.count);
    AUTO_VEC struct u32_vec pending = { 0 };
    if (cfg->entry != X86_NONE) {
        is_reachable[cfg->entry] = true;
        vec_push(&pending, cfg->entry);
    }
    while (pending.count) {
        const struct x86_block *block = &cfg->blocks.items[vec_pop(&pending)];
        x86_foreach_edge (to, &block->successors) {
            if (!is_reachable[*to])
                vec_push(&pending, *to);
            is_reachable[*to] = true;
        }
    }
    return is_reachable;
}

// A landing pad that rejoins a loop is no entry: control was in the loop when it left.
static bool is_entry(const struct forest_builder *builder, uint32_t loop, uint32_t block)
{
    const struct x86_loops *forest = builder->forest;
    x86_foreach_edge (from, &forest->cfg->blocks.items[block].predecessors) {
        if (forest->block_loops[*from] != loop &&
            builder->is_reachable[*from] == builder->is_reachable[block])
            return true;
    }
    return block == forest->cfg->entry;
}

// Of several entries the header is a dispatch block, or else the one that comes first, with any
// .cold part counted last. Lower is better.
static uint32_t header_rank(const struct x86_cfg *cfg, uint32_t block)
{
    if (!cfg->blocks.items[block].insn_count)
        return 0;
    return block >= cfg->entry ? block + 1 : block + 1 + (uint32_t)cfg->blocks.count;
}

static uint32_t choose_header(const struct forest_builder *builder, uint32_t index)
{
    const struct x86_cfg *cfg = builder->forest->cfg;
    struct x86_loop *loop = &builder->forest->loops.items[index];
    uint32_t header = X86_NONE;
    vec_foreach (block, &loop->blocks) {
        if (!is_entry(builder, index, *block))
            continue;
        loop->is_irreducible = header != X86_NONE;
        if (header == X86_NONE || header_rank(cfg, *block) < header_rank(cfg, header))
            header = *block;
    }
    return header == X86_NONE ? loop->blocks.items[0] : header;
}

// Takes over `blocks`. A header of X86_NONE is chosen here.
static void add_loop(struct forest_builder *builder, struct u32_vec *blocks, uint32_t parent,
                     uint32_t header)
{
    struct x86_loops *forest = builder->forest;
    uint32_t index = (uint32_t)forest->loops.count;
    struct x86_loop *loop = vec_push(
        &forest->loops,
        (struct x86_loop){ .parent = parent, .depth = 1, .blocks = *blocks, .is_innermost = true });
    *blocks = (struct u32_vec){ 0 };
    if (parent != X86_NONE) {
        loop->depth += forest->loops.items[parent].depth;
        forest->loops.items[parent].is_innermost = false;
    }
    vec_foreach (block, &loop->blocks)
        forest->block_loops[*block] = index;

    uint32_t chosen = choose_header(builder, index);
    loop->header = header == X86_NONE ? chosen : header;
    x86_foreach_edge (from, &forest->cfg->blocks.items[loop->header].predecessors) {
        if (forest->block_loops[*from] == index)
            vec_push(&loop->latches, *from);
    }
    vec_sort(&loop->latches, compare_u32);
}

static void remove_blocks(struct u32_vec *blocks, const struct u32_vec *unwanted)
{
    size_t kept = 0;
    vec_foreach (block, blocks) {
        if (!block_set_has(unwanted, *block))
            blocks->items[kept++] = *block;
    }
    blocks->count = kept;
}

static int compare_first_blocks(const void *a, const void *b)
{
    return compare_u32(((const struct u32_vec *)a)->items, ((const struct u32_vec *)b)->items);
}

static void add_outermost_loops(struct forest_builder *builder)
{
    AUTO_VEC struct u32_vec blocks = { 0 };
    for (uint32_t block = 0; block < builder->forest->cfg->blocks.count; block++) {
        builder->forest->block_loops[block] = X86_NONE;
        vec_push(&blocks, block);
    }
    AUTO(block_sets_deinit) struct block_sets cycles = { 0 };
    find_cycles(&builder->finder, &blocks, X86_NONE, &cycles);
    vec_sort(&cycles, compare_first_blocks);
    vec_foreach (cycle, &cycles)
        add_loop(builder, cycle, X86_NONE, X86_NONE);
}

static void add_inner_loops(struct forest_builder *builder, uint32_t parent)
{
    struct x86_loop *loop = &builder->forest->loops.items[parent];
    AUTO(block_sets_deinit) struct block_sets cycles = { 0 };
    find_cycles(&builder->finder, &loop->blocks, loop->header, &cycles);
    vec_sort(&cycles, compare_first_blocks);

    struct u32_vec sharing;
    if (find_loop_sharing_header(&builder->finder, loop, &cycles, &sharing)) {
        remove_blocks(&loop->latches, &sharing);
        vec_foreach (cycle, &cycles)
            remove_blocks(cycle, &sharing);
        add_loop(builder, &sharing, parent, loop->header);
    }
    vec_foreach (cycle, &cycles) {
        if (cycle->count)
            add_loop(builder, cycle, parent, X86_NONE);
    }
}

static uint32_t naming_block(const struct x86_loops *forest, uint32_t index)
{
    const struct x86_loop *loop = &forest->loops.items[index];
    const struct x86_block *blocks = forest->cfg->blocks.items;
    if (forest->block_loops[loop->header] == index && blocks[loop->header].insn_count)
        return loop->header;
    vec_foreach (block, &loop->blocks) {
        if (forest->block_loops[*block] == index && blocks[*block].insn_count)
            return *block;
    }
    return loop->blocks.items[0];
}

struct x86_loops *x86_loops_create(const struct x86_cfg *cfg)
{
    struct x86_loops *forest = new_object(struct x86_loops);
    forest->cfg = cfg;
    forest->block_loops = new_array(uint32_t, cfg->blocks.count);

    AUTO_FREE bool *is_reachable = find_reachable(cfg);
    struct forest_builder builder = { .forest = forest, .is_reachable = is_reachable };
    cycle_finder_init(&builder.finder, cfg);
    add_outermost_loops(&builder);
    for (uint32_t i = 0; i < forest->loops.count && forest->loops.items[i].depth < DEPTH_LIMIT; i++)
        add_inner_loops(&builder, i);
    cycle_finder_deinit(&builder.finder);

    for (uint32_t i = 0; i < forest->loops.count; i++) {
        const struct x86_block *block = &cfg->blocks.items[naming_block(forest, i)];
        forest->loops.items[i].address = cfg->insns.items[block->first_insn].address;
    }
    return forest;
}

void x86_loops_destroy(struct x86_loops *loops)
{
    if (!loops)
        return;
    vec_foreach (loop, &loops->loops) {
        vec_deinit(&loop->blocks);
        vec_deinit(&loop->latches);
    }
    vec_deinit(&loops->loops);
    free(loops->block_loops);
    free(loops);
}

uint32_t x86_loop_at(const struct x86_loops *loops, uint64_t address)
{
    uint32_t block = x86_cfg_block_at(loops->cfg, address);
    return block == X86_NONE ? X86_NONE : loops->block_loops[block];
}

bool x86_loop_contains(const struct x86_loops *loops, uint32_t loop, uint32_t block)
{
    for (uint32_t at = loops->block_loops[block]; at != X86_NONE;
         at = loops->loops.items[at].parent) {
        if (at == loop)
            return true;
    }
    return false;
}
