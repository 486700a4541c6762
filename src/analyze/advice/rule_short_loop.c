// `short-loop`: an inner loop goes round so few times that getting in and out of it costs more than
// its work. Its iterations may even all fall to the straight code that the compiler put after it.
#include <math.h>

#include "analyze/advice/effort.h"
#include "analyze/advice/forecast.h"

#define FEW_TRIPS 6

// The outer loop has this much of its own time on the inner one's lines if that is bypassed.
#define MUCH 0.35

// What the outer loop needs for its own control in any case.
#define OUTER_CONTROL 2

static bool has_line(const struct stored_code *code, uint32_t loop, const struct run_frame *like)
{
    vec_foreach (id, &code->frames) {
        const struct run_frame *frame = &code->run->frames.items[*id];
        if (frame->loop == loop && frame->line == like->line && frame->file == like->file)
            return frame->line;
    }
    return false;
}

// The time that the outer loop's own instructions spend on the inner one's source lines.
static double time_on_lines_of(const struct evidence *evidence, const struct hot_loop *outer,
                               uint32_t inner)
{
    const struct stored_code *code = outer->code;
    double time = 0;
    vec_foreach (id, &code->frames) {
        const struct run_frame *frame = &code->run->frames.items[*id];
        if (frame->loop == outer->id && evidence->frame_time[*id] > 0 &&
            has_line(code, inner, frame))
            time += evidence->frame_time[*id];
    }
    return time;
}

// A compiler may give the way round an inner loop's leftovers a cycle of its own, which then lies
// beside that loop and keeps all the tests for how many are left.
static bool may_bypass(const struct modelled_loop *loop, const struct run_loop *inner)
{
    const struct run_loop *outer = &loop->hot->code->run->loops.items[loop->hot->id];
    bool is_beside = outer->parent && inner->parent == outer->parent && loop->path &&
                     loop->model->path_count > 2 && !loop->path->mix.data_branches;
    return (inner->parent == loop->hot->id || is_beside) && inner->function == outer->function &&
           inner->is_innermost && inner->line != outer->line;
}

// A loop within the hot one that hardly runs, though its lines hold much of the time; or 0.
static uint32_t find_bypassed(const struct evidence *evidence, const struct modelled_loop *loop)
{
    const struct run *run = evidence->run;
    const struct hot_loop *hot = loop->hot;
    run_foreach (inner, &run->loops) {
        uint32_t id = run_id(&run->loops, inner);
        if (may_bypass(loop, inner) &&
            time_on_lines_of(evidence, hot, id) > MUCH * hot->hot_spot.time &&
            effort_time_in(evidence, hot->code, id) < 0.05 * hot->hot_spot.time)
            return id;
    }
    return 0;
}

static struct finding *add_finding(const struct modelled_loop *loop, struct evidence *evidence,
                                   uint32_t inner, const struct effort *effort,
                                   struct advice *advice)
{
    double ratio = (effort->work + OUTER_CONTROL) / effort->all;
    struct forecast forecast = { BASIS_MODELLED, ratio, ratio / COUNTING_ERROR,
                                 ratio * COUNTING_ERROR };
    if (!forecast_is_worth_it(forecast))
        return NULL;
    forecast_add_vectors(&forecast, loop, 0);
    struct hot_spot both = loop->hot->hot_spot;
    both.time = fmax(effort->time, both.time);
    struct place statement = place_of_loop(evidence->run, inner);
    if (evidence->run->files.items[statement.file].is_user)
        both.place = statement;
    struct finding *finding = advice_add_forecast(advice, evidence, "short-loop", &both, forecast);
    finding->advice = "Make the count a constant that the compiler can see, with a version for "
                      "each common count if need be; or swap the loops so that the long one is "
                      "inside.";
    return finding;
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    const struct hot_loop *hot = loop->hot;
    const struct run_loop *row = &evidence->run->loops.items[hot->id];
    double trips = loop->measured.experiment ? loop->measured.experiment->trips : NAN;
    uint32_t bypassed = hot->id ? find_bypassed(evidence, loop) : 0;
    // A loop that ends when its data say so has no count to make constant.
    bool is_short = trips <= FEW_TRIPS && row->parent && loop->path &&
                    !loop->path->mix.data_branches && !loop->waits_for_memory;
    if (!bypassed && !is_short)
        return false;

    struct effort effort =
        bypassed ? (struct effort){ 0 } : effort_around(evidence, hot->code, hot->id);
    effort_add_loop(&effort, evidence, hot->code, hot->id, bypassed ? 1 : trips);
    struct finding *finding = add_finding(loop, evidence, bypassed ?: hot->id, &effort, advice);
    if (!finding)
        return false;
    if (bypassed)
        advice_explain(advice, finding,
                       "The loop goes round too few times to enter the fast version that the "
                       "compiler made of it: its time is in the tests and leftovers around that.");
    else
        advice_explain(advice, finding, "The loop goes round %.1f times on average (measured).",
                       trips);
    advice_explain(advice, finding,
                   "Each time, about %.0f instructions run, of which %.0f do its work (modelled).",
                   effort.all, effort.work);
    return true;
}

void advise_short_loops(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
