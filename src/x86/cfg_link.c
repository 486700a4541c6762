// Groups instructions into blocks, and joins those with edges.
#include "x86/cfg_builder.h"

struct edge {
    uint32_t from;
    uint32_t to;
};

VEC_TYPE(edge_vec, struct edge);

static bool falls_through(const struct cfg_builder *builder, uint32_t index)
{
    enum x86_flow flow = builder->cfg->insns.items[index].flow;
    if (!has_adjacent_insn(builder->cfg, index) || builder->notes.items[index].never_returns)
        return false;
    return flow == X86_FLOW_NEXT || flow == X86_FLOW_BRANCH || x86_flow_is_call(flow);
}

static bool is_filler(const struct x86_cfg_insn *insn)
{
    return insn->mnemonic == ZYDIS_MNEMONIC_NOP || insn->mnemonic == ZYDIS_MNEMONIC_INT3;
}

static void make_blocks(struct cfg_builder *builder)
{
    struct x86_cfg *cfg = builder->cfg;
    struct x86_block *block = NULL;
    cfg->blocks.count = 0;
    for (uint32_t i = 0; i < cfg->insns.count; i++) {
        struct x86_cfg_insn *insn = &cfg->insns.items[i];
        bool is_target = builder->notes.items[i].is_target;
        bool is_fallen_into = block && !block->is_padding && falls_through(builder, i - 1);
        bool is_padding = !is_fallen_into && !is_target && is_filler(insn);

        bool continues = is_padding
                             ? block && block->is_padding && has_adjacent_insn(cfg, i - 1)
                             : is_fallen_into && !is_target && insn[-1].flow != X86_FLOW_BRANCH;
        if (!continues)
            block = vec_push(&cfg->blocks,
                             (struct x86_block){ .first_insn = i, .is_padding = is_padding });
        block->insn_count++;
        insn->block = (uint32_t)cfg->blocks.count - 1;
    }
}

static void add_direct_edges(const struct cfg_builder *builder, struct edge_vec *edges)
{
    const struct x86_cfg *cfg = builder->cfg;
    for (uint32_t from = 0; from < cfg->blocks.count; from++) {
        const struct x86_block *block = &cfg->blocks.items[from];
        if (block->is_padding)
            continue;
        uint32_t last = x86_block_end(block) - 1;
        uint32_t target = builder->notes.items[last].target_insn;
        bool goes_on = falls_through(builder, last);
        if (goes_on)
            vec_push(edges, (struct edge){ from, from + 1 });
        if (target != X86_NONE && !(goes_on && target == last + 1))
            vec_push(edges, (struct edge){ from, cfg->insns.items[target].block });
    }
}

static void add_table_edges(struct x86_cfg *cfg, const struct jump_table *table,
                            struct edge_vec *edges)
{
    uint32_t from = cfg->insns.items[table->jumps.items[0]].block;
    if (table->jumps.count > 1) {
        from = (uint32_t)cfg->blocks.count;
        vec_push(&cfg->blocks, (struct x86_block){ 0 });
        vec_foreach (jump, &table->jumps)
            vec_push(edges, (struct edge){ cfg->insns.items[*jump].block, from });
    }
    vec_foreach (target, &table->targets)
        vec_push(edges, (struct edge){ from, cfg->insns.items[*target].block });
}

// Gives a list that has been counted its share of the storage, and empties it.
static uint32_t *reserve_edges(struct x86_edges *list, uint32_t *storage)
{
    uint32_t *rest = storage + list->count;
    *list = (struct x86_edges){ .items = storage };
    return rest;
}

static void store_edges(struct x86_cfg *cfg, const struct edge_vec *edges)
{
    struct x86_block *blocks = cfg->blocks.items;
    vec_foreach (edge, edges) {
        blocks[edge->from].successors.count++;
        blocks[edge->to].predecessors.count++;
    }

    free(cfg->edge_storage);
    uint32_t *storage = cfg->edge_storage = new_array(uint32_t, 2 * edges->count + 1);
    vec_foreach (block, &cfg->blocks) {
        storage = reserve_edges(&block->successors, storage);
        storage = reserve_edges(&block->predecessors, storage);
    }

    vec_foreach (edge, edges) {
        struct x86_edges *out = &blocks[edge->from].successors;
        struct x86_edges *in = &blocks[edge->to].predecessors;
        out->items[out->count++] = edge->to;
        in->items[in->count++] = edge->from;
    }
}

void cfg_link(struct cfg_builder *builder)
{
    struct x86_cfg *cfg = builder->cfg;
    make_blocks(builder);
    if (builder->entry_insn != X86_NONE)
        cfg->entry = cfg->insns.items[builder->entry_insn].block;

    AUTO_VEC struct edge_vec edges = { 0 };
    add_direct_edges(builder, &edges);
    vec_foreach (table, &builder->tables)
        add_table_edges(cfg, table, &edges);
    store_edges(cfg, &edges);
}
