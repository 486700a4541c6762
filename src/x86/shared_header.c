#include "x86/shared_header.h"

#include "x86/operands.h"

// Compilers merge the headers of tight nests only, and looking costs a full decoding.
#define INSN_LIMIT 256

struct register_use {
    x86_reg_set stepped; // added to
    x86_reg_set reset;   // written in any other way
    x86_reg_set tested;  // by the branch that ends the block
};

struct nest {
    struct cycle_finder *finder;
    const struct x86_loop *loop;
    struct register_use uses[INSN_LIMIT]; // of each of the loop's blocks
};

static bool is_step(const struct x86_insn *insn)
{
    int64_t amount;
    return x86_adds_constant(insn, &amount) || insn->info.mnemonic == ZYDIS_MNEMONIC_ADD;
}

static struct register_use register_use_of(const struct x86_cfg *cfg, const struct x86_block *block)
{
    struct register_use use = { 0 };
    for (uint32_t i = block->first_insn; i < x86_block_end(block); i++) {
        struct x86_insn insn;
        if (!x86_cfg_decode(cfg, i, &insn))
            continue;
        if (is_step(&insn))
            use.stepped |= x86_written_registers(&insn);
        else
            use.reset |= x86_written_registers(&insn);
        if (x86_writes_flags(&insn))
            use.tested = x86_memory_operand(&insn) ? 0 : x86_read_registers(&insn);
    }
    return use;
}

static bool is_small(const struct x86_cfg *cfg, const struct x86_loop *loop)
{
    size_t size = 0;
    vec_foreach (block, &loop->blocks)
        size += MAX(cfg->blocks.items[*block].insn_count, 1);
    return size <= INSN_LIMIT;
}

// The blocks that lie on a way round from the header on which `counter` is never reset.
static struct u32_vec cycle_without_reset(const struct nest *nest, x86_reg_set counter)
{
    AUTO_VEC struct u32_vec keepers = { 0 };
    for (size_t i = 0; i < nest->loop->blocks.count; i++) {
        if (!(nest->uses[i].reset & counter))
            vec_push(&keepers, nest->loop->blocks.items[i]);
    }
    AUTO(block_sets_deinit) struct block_sets cycles = { 0 };
    find_cycles(nest->finder, &keepers, X86_NONE, &cycles);

    struct u32_vec found = { 0 };
    vec_foreach (cycle, &cycles) {
        if (block_set_has(cycle, nest->loop->header)) {
            found = *cycle;
            cycle->items = NULL;
        }
    }
    return found;
}

// An exit from the whole nest would mean that `inner` is just the usual path through one loop.
static bool is_counted_loop(const struct nest *nest, const struct u32_vec *inner,
                            x86_reg_set counter)
{
    struct register_use all = { 0 };
    for (size_t i = 0; i < nest->loop->blocks.count; i++) {
        uint32_t block = nest->loop->blocks.items[i];
        if (!block_set_has(inner, block))
            continue;
        all.stepped |= nest->uses[i].stepped;
        x86_foreach_edge (to, &nest->finder->cfg->blocks.items[block].successors) {
            if (!block_set_has(&nest->loop->blocks, *to))
                return false;
            if (!block_set_has(inner, *to))
                all.tested |= nest->uses[i].tested;
        }
    }
    return all.stepped & all.tested & counter;
}

static size_t count_common(const struct u32_vec *some, const struct u32_vec *set)
{
    size_t count = 0;
    vec_foreach (block, some)
        count += block_set_has(set, *block);
    return count;
}

static bool nests_properly(const struct x86_loop *loop, const struct block_sets *children,
                           const struct u32_vec *inner)
{
    vec_foreach (child, children) {
        size_t common = count_common(child, inner);
        if (common && common < child->count)
            return false;
    }
    return count_common(&loop->latches, inner) < loop->latches.count;
}

bool find_loop_sharing_header(struct cycle_finder *finder, const struct x86_loop *loop,
                              const struct block_sets *children, struct u32_vec *inner)
{
    const struct x86_cfg *cfg = finder->cfg;
    if (loop->latches.count < 2 || !is_small(cfg, loop))
        return false;

    struct nest nest = { .finder = finder, .loop = loop };
    struct register_use all = { 0 };
    for (size_t i = 0; i < loop->blocks.count; i++) {
        nest.uses[i] = register_use_of(cfg, &cfg->blocks.items[loop->blocks.items[i]]);
        all.stepped |= nest.uses[i].stepped;
        all.reset |= nest.uses[i].reset;
        all.tested |= nest.uses[i].tested;
    }

    // The largest comes first; in a nest of three the others are then found within it.
    *inner = (struct u32_vec){ 0 };
    for (x86_reg_set counter = 1; counter & X86_ALL_GPRS; counter <<= 1) {
        if (!(counter & all.stepped & all.reset & all.tested))
            continue;
        struct u32_vec blocks = cycle_without_reset(&nest, counter);
        if (blocks.count > inner->count && is_counted_loop(&nest, &blocks, counter) &&
            nests_properly(loop, children, &blocks)) {
            vec_deinit(inner);
            *inner = blocks;
        } else {
            vec_deinit(&blocks);
        }
    }
    return inner->count;
}
