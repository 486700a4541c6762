#include "analyze/advice/optimizing.h"

#include <math.h>

#include "analyze/advice/effort.h"
#include "analyze/advice/modelled_loop.h"

// A compiler's loop is seldom quite as lean as the model's.
#define COMPILER_SLACK 1.2

// Inlining removes most of a standard library's checks and indirections.
#define LIBRARY_WORK_KEPT 0.25

static bool model_loop(struct evidence *evidence, const struct hot_loop *hot, void *context)
{
    struct optimizing *optimizing = context;
    AUTO(modelled_loop_deinit) struct modelled_loop loop;
    modelled_loop_init(&loop, evidence, hot);
    if (!loop.path || loop.path->mix.calls || loop.model->path_count > 1)
        return false;
    struct model_outcome outcome = model_what_if(loop.path, MODEL_OPTIMIZED, &evidence->costs);
    if (isnan(outcome.cycles) || outcome.is_lower_bound)
        return false;
    double waiting = loop.waits_for_memory ? 1 - measured_ratio(&loop.measured, WITH(DL1)) : 0;
    double cycles = fmax(COMPILER_SLACK * outcome.cycles, loop.memory_cycles);
    *optimized_ratio_map_get(&optimizing->loops, hot->id, NULL) =
        fmin(fmax(cycles / loop.cycles, waiting), 1);
    return false;
}

void optimizing_init(struct optimizing *optimizing, struct evidence *evidence)
{
    *optimizing = (struct optimizing){ 0 };
    hot_loops_visit(evidence, model_loop, optimizing);
}

void optimizing_deinit(struct optimizing *optimizing)
{
    optimized_ratio_map_deinit(&optimizing->loops);
    optimized_ratio_map_deinit(&optimizing->frames);
}

static double count_block(struct evidence *evidence, const struct run_frame *frame)
{
    const struct stored_code *code = evidence_code(evidence, frame->function);
    uint32_t block = code ? x86_cfg_block_at(code->cfg, frame->address) : X86_NONE;
    if (block == X86_NONE)
        return NAN;
    struct effort effort = effort_of_block(evidence, code, &code->cfg->blocks.items[block]);
    double left = effort.work + effort.sums + effort.branches;
    if (frame->file && !evidence->run->files.items[frame->file].is_user)
        left *= LIBRARY_WORK_KEPT;
    double dividing = effort.time > 0 ? effort.dividing / effort.time : 0;
    return dividing + (1 - dividing) * fmin(left / effort.all, 1);
}

double optimizing_ratio(struct optimizing *optimizing, struct evidence *evidence,
                        const struct cost_row *cost_row)
{
    uint32_t id = evidence->run->stacks.items[cost_row->stack].frame;
    const struct run_frame *frame = &evidence->run->frames.items[id];
    const double *modelled = optimized_ratio_map_find(&optimizing->loops, frame->loop);
    if (modelled)
        return *modelled;
    bool is_new;
    double *counted = optimized_ratio_map_get(&optimizing->frames, id, &is_new);
    if (is_new)
        *counted = count_block(evidence, frame);
    return *counted;
}
