#include "model/loop.h"

#include "model/draft.h"
#include "model/paths.h"
#include "x86/dataflow.h"
#include "x86/unoptimized.h"

// How many blocks may lie between a failed check and the call that reports it. Where that
// call is not known to be the end, the graph runs on through those of the other checks.
#define DEAD_END_REACH 16

struct builder {
    const struct x86_loops *loops;
    uint32_t loop;
    bool has_frame_pointer;
    struct x86_dataflow *flow; // made when first needed
};

const char *model_walk_name(enum model_walk walk)
{
    static const char *const names[] = {
        [MODEL_WALK_FIXED] = "fixed",         [MODEL_WALK_UNIT] = "unit",
        [MODEL_WALK_STRIDED] = "strided",     [MODEL_WALK_VARIABLE] = "variable",
        [MODEL_WALK_IRREGULAR] = "irregular",
    };
    return names[walk];
}

static bool uses_vectors(const struct x86_insn *insn)
{
    x86_foreach_operand (operand, insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            x86_reg_bit(operand->reg.value) & ~X86_ALL_GPRS)
            return true;
    }
    return false;
}

// Asked of the whole loop, since another path may change the divisor.
static bool has_fixed_divisor(struct builder *builder, uint32_t index, const struct x86_insn *insn)
{
    const ZydisDecodedOperand *divisor = x86_divisor(insn);
    if (!divisor)
        return false;
    if (!builder->flow)
        builder->flow = x86_dataflow_create(builder->loops, builder->loop);
    return x86_is_invariant(builder->flow, index, divisor);
}

static void note_operands(struct draft_insn *drafted)
{
    const struct x86_insn *insn = &drafted->insn;
    if (x86_flow_is_call(insn->flow) || insn->info.mnemonic == ZYDIS_MNEMONIC_NOP)
        return;
    drafted->memory = x86_memory_operand(insn);
    for (size_t i = 0; i < insn->info.operand_count && !insn_is_idiom(insn); i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        bool is_computed_address = operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                   operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN;
        if (is_computed_address || x86_is_data_input(insn, operand))
            drafted->data_inputs |= (uint16_t)(1U << i);
    }
}

static bool add_insn(struct builder *builder, uint32_t index, struct draft *draft)
{
    const struct x86_cfg *cfg = builder->loops->cfg;
    struct draft_insn *drafted = &draft->insns[draft->path->insns.count];
    const struct x86_insn *insn = &drafted->insn;
    if (!x86_cfg_decode(cfg, index, &drafted->insn))
        return false;
    note_operands(drafted);
    size_t size;
    const uint8_t *bytes = cfg->program.bytes_at(cfg->program.context, insn->address, &size);
    struct model_insn added = {
        .address = insn->address,
        .index = index,
        .length = insn->info.length,
        .mnemonic = insn->info.mnemonic,
        .flow = insn->flow,
        .form = insn_form_of(insn, bytes),
        .traits = x86_traits_of(insn),
        .uses_vectors = uses_vectors(insn),
        .has_fixed_divisor = has_fixed_divisor(builder, index, insn),
    };
    if (drafted->memory) {
        added.memory_operand = (uint8_t)(drafted->memory - insn->operands);
        added.is_spill =
            added.traits.is_stack_slot &&
            (builder->has_frame_pointer || drafted->memory->mem.base == ZYDIS_REGISTER_RSP);
    }
    vec_push(&draft->path->insns, added);
    return true;
}

static bool leads_nowhere(const struct x86_cfg *cfg, uint32_t number)
{
    for (int steps = 0; steps < DEAD_END_REACH; steps++) {
        const struct x86_block *block = &cfg->blocks.items[number];
        if (!block->insn_count || block->successors.count > 1)
            return false;
        enum x86_flow flow = cfg->insns.items[x86_block_end(block) - 1].flow;
        if (!block->successors.count)
            return x86_flow_is_call(flow) || flow == X86_FLOW_TRAP;
        number = block->successors.items[0];
    }
    return false;
}

static bool add_block(struct builder *builder, uint32_t number, uint32_t next, struct draft *draft)
{
    const struct x86_cfg *cfg = builder->loops->cfg;
    const struct x86_block *block = &cfg->blocks.items[number];
    for (uint32_t i = block->first_insn; i < x86_block_end(block); i++) {
        if (!add_insn(builder, i, draft))
            return false;
    }
    if (!block->insn_count)
        return true;
    struct model_insn *last = vec_last(&draft->path->insns);
    last->is_taken = last->flow != X86_FLOW_NEXT && block_edge_is_taken(cfg, number, next);
    x86_foreach_edge (to, &block->successors) {
        if (x86_loop_contains(builder->loops, builder->loop, *to))
            continue;
        last->is_exit = true;
        last->is_check = !last->is_taken && leads_nowhere(cfg, *to);
    }
    if (last->flow == X86_FLOW_BRANCH && block->insn_count > 1)
        last[-1].can_fuse = x86_can_fuse(&draft->insns[draft->path->insns.count - 2].insn);
    return true;
}

static bool build_path(struct builder *builder, const struct u32_vec *blocks,
                       struct model_path *path)
{
    size_t count = 0;
    vec_foreach (block, blocks)
        count += builder->loops->cfg->blocks.items[*block].insn_count;
    AUTO_FREE struct draft_insn *insns = new_array(struct draft_insn, count);
    struct draft draft = { path, insns };
    for (size_t i = 0; i < blocks->count; i++) {
        if (!add_block(builder, blocks->items[i], blocks->items[(i + 1) % blocks->count], &draft))
            return false;
    }
    draft_trace_values(&draft);
    draft_find_streams(&draft);
    draft_link_inputs(&draft);
    draft_find_carried_roles(&draft);
    draft_count_mix(&draft);
    return count;
}

static void path_deinit(struct model_path *path)
{
    vec_deinit(&path->insns);
    vec_deinit(&path->streams);
}

struct model_loop *model_loop_create(const struct x86_loops *loops, uint32_t loop,
                                     const struct model_weights *weights)
{
    AUTO(block_paths_deinit) struct block_paths ways;
    block_paths_init(&ways, loops, loop, weights);
    struct model_loop *model = new_object(struct model_loop);
    model->address = loops->loops.items[loop].address;
    model->path_count = ways.count;
    model->main_share = ways.main_share;

    struct builder builder = { loops, loop, x86_has_frame_pointer(loops->cfg), NULL };
    vec_foreach (blocks, &ways.likeliest) {
        struct model_path path = { 0 };
        if (build_path(&builder, blocks, &path))
            vec_push(&model->paths, path);
        else
            path_deinit(&path);
    }
    x86_dataflow_destroy(builder.flow);
    return model;
}

void model_loop_destroy(struct model_loop *loop)
{
    vec_foreach (path, &loop->paths)
        path_deinit(path);
    vec_deinit(&loop->paths);
    free(loop);
}
