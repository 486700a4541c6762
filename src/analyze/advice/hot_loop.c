#include "analyze/advice/hot_loop.h"

// An interpreter's main loop is far longer, and no fix of this kind applies to it.
#define MOST_INSTRUCTIONS 2000

static uint64_t key_of(const struct run *run, const struct cost_row *cost_row)
{
    const struct run_frame *frame = run_stack_frame(run, cost_row->stack);
    return (uint64_t)frame->function << 32 | frame->loop;
}

// A loop in a library's template is the user's too, if it was compiled into their module.
static bool is_in_own_module(const struct run *run, const struct cost_row *cost_row)
{
    return run_frame_function(run, run_stack_frame(run, cost_row->stack))->module ==
           run_frame_function(run, run_stack_frame(run, cost_row->own_stack))->module;
}

static struct place place_to_name(const struct evidence *evidence, const struct cost_row *cost_row)
{
    const struct run *run = evidence->run;
    struct place statement = place_of_loop(run, run_stack_frame(run, cost_row->stack)->loop);
    return run->files.items[statement.file].is_user ? statement
                                                    : evidence_place(evidence, cost_row->own_stack);
}

static void hot_loop_deinit(struct hot_loop *loop)
{
    if (loop->flow)
        x86_dataflow_destroy(loop->flow);
    vec_deinit(&loop->insns);
}

static bool decode(struct evidence *evidence, struct hot_loop *loop)
{
    const struct stored_code *code = loop->code;
    for (uint32_t i = 0; i < code->cfg->insns.count; i++) {
        const struct x86_cfg_insn *slim = &code->cfg->insns.items[i];
        struct hot_insn hot = { .index = i, .time = evidence_time_at(evidence, code, i) };
        if (evidence->run->frames.items[stored_code_frame_at(code, slim->address)].loop !=
                loop->id ||
            !x86_cfg_decode(code->cfg, i, &hot.insn))
            continue;
        if (loop->insns.count == MOST_INSTRUCTIONS)
            return false;
        hot.traits = x86_traits_of(&hot.insn);
        vec_push(&loop->insns, hot);
    }
    return loop->insns.count;
}

// The rebuilt graph lacks jump tables, so it may not have the loop that was recorded.
static void follow_values(struct hot_loop *loop)
{
    const struct x86_loops *loops = loop->code->loops;
    loop->index = loop->id ? x86_loop_at(loops, loop->insns.items[0].insn.address) : X86_NONE;
    vec_foreach (hot, &loop->insns) {
        if (x86_loop_at(loops, hot->insn.address) != loop->index)
            loop->index = X86_NONE;
    }
    if (loop->index != X86_NONE && loops->loops.items[loop->index].blocks.count < MOST_INSTRUCTIONS)
        loop->flow = x86_dataflow_create(loops, loop->index);
}

static bool visit(struct evidence *evidence, const struct hot_spot *hot_spot, hot_loop_rule *rule,
                  void *context)
{
    AUTO(hot_loop_deinit)
    struct hot_loop loop = {
        .hot_spot = *hot_spot,
        .code = evidence_code(evidence, (uint32_t)(hot_spot->key >> 32)),
        .id = (uint32_t)hot_spot->key,
    };
    if (!loop.code || !decode(evidence, &loop))
        return false;
    follow_values(&loop);
    return rule(evidence, &loop, context);
}

void hot_loops_visit(struct evidence *evidence, hot_loop_rule *rule, void *context)
{
    const struct run *run = evidence->run;
    AUTO(hot_spots_deinit) struct hot_spots hot_spots = { 0 };
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (!cost_row->is_explained && is_in_own_module(run, cost_row))
            hot_spots_add(&hot_spots, key_of(run, cost_row), cost_row,
                          place_to_name(evidence, cost_row), 1);
    }
    vec_foreach (entry, &hot_spots.all)
        entry->value.is_loop = (uint32_t)entry->key;
    hot_spots_pick(&hot_spots, evidence);
    vec_foreach (hot_spot, &hot_spots.notable) {
        if (!visit(evidence, hot_spot, rule, context))
            continue;
        vec_foreach (cost_row, &evidence->cost_rows)
            cost_row->is_explained |= key_of(run, cost_row) == hot_spot->key;
    }
}
