// `short-loop`: an inner loop goes round so few times that getting in and out of it costs more than
// its work. Its iterations may even all fall to the straight code that the compiler put after it.
#include "analyze/advice/effort.h"
#include "analyze/advice/remedies.h"

#define FEW_TRIPS 6

// The outer loop has this much of its own time on the inner one's lines if that is bypassed.
#define MUCH 0.35

// What the outer loop needs for its own control in any case.
#define OUTER_CONTROL 2

static bool has_line(const struct stored_code *stored, uint32_t loop, const struct run_frame *like)
{
    vec_foreach (id, &stored->frames) {
        const struct run_frame *frame = &stored->run->frames.items[*id];
        if (frame->loop == loop && frame->line == like->line && frame->file == like->file)
            return frame->line;
    }
    return false;
}

// A compiler may give the way round an inner loop's leftovers a cycle of its own, which then lies
// beside that loop and keeps all the tests for how many are left.
static bool may_bypass(const struct hot_code *code, const struct run_loop *inner)
{
    const struct run_loop *outer = &code->facts->run->loops.items[code->loop];
    bool is_beside = outer->parent && inner->parent == outer->parent && code->path &&
                     code->model->path_count > 2 && !code->path->mix.data_branches;
    return (inner->parent == code->loop || is_beside) && inner->function == outer->function &&
           inner->is_innermost && inner->line != outer->line;
}

// A loop within the hot one that hardly runs, though its lines hold much of the time; or 0.
static uint32_t find_bypassed(const struct hot_code *code)
{
    const struct run *run = code->facts->run;
    run_foreach (inner, &run->loops) {
        uint32_t id = run_id(&run->loops, inner);
        if (!may_bypass(code, inner))
            continue;
        double on_its_lines = 0;
        vec_foreach (position, &code->rows->own) {
            const struct cost_row *row = facts_row(code->facts, *position);
            on_its_lines += has_line(code->stored, id, row_frame(run, row)) ? row->time : 0;
        }
        if (on_its_lines > MUCH * code->time &&
            effort_time_in(code->facts->evidence, code->stored, id) < code->time / 20)
            return id;
    }
    return 0;
}

// The loop around it pays for getting in and out.
static void take_outer_time(const struct hot_code *code, double time, struct proposal *proposal)
{
    uint32_t parent = code->facts->run->loops.items[code->loop].parent;
    const struct code_rows *outer =
        code_rows_map_find(&code->facts->codes, (uint64_t)code->function << 32 | parent);
    for (size_t i = 0; outer && i < outer->own.count && proposal->time < time; i++)
        proposal_take(proposal, facts_row(code->facts, outer->own.items[i]));
}

void fix_trip_count(const struct hot_code *code, struct proposals *proposals)
{
    const struct run *run = code->facts->run;
    const struct evidence *evidence = code->facts->evidence;
    uint32_t bypassed = code->loop && code->stored && code->time > 0 ? find_bypassed(code) : 0;
    // A loop that ends when its data say so has no count to make constant.
    bool is_short = code->trips <= FEW_TRIPS && run->loops.items[code->loop].parent && code->path &&
                    !code->path->mix.data_branches && !code->path->mix.calls;
    if (!bypassed && !is_short)
        return;
    struct effort effort =
        bypassed ? (struct effort){ 0 } : effort_around(evidence, code->stored, code->loop);
    effort_add_loop(&effort, evidence, code->stored, code->loop, bypassed ? 1 : code->trips);
    double left = (effort.work + effort.sums + OUTER_CONTROL) / effort.all;
    struct proposal *proposal = propose(proposals, code, "short-loop", ODDS_LIKELY,
                                        forecast_of_core(code, left, COUNTING_ERROR));
    if (!proposal)
        return;
    double lanes;
    if (bypassed || unused_vector_version(code, &lanes))
        say(proposal, "The loop goes round too few times to enter the fast version that the "
                      "compiler made of it. Its time is in the tests and leftovers around that.");
    if (!bypassed) {
        take_outer_time(code, effort.time, proposal);
        say(proposal, "The loop goes round only %.1f times on average (estimated).", code->trips);
    } else if (run->files.items[place_of_loop(run, bypassed).file].is_user) {
        proposal->place = place_of_loop(run, bypassed);
    }
    say(proposal, "Each time, about %.0f instructions run, of which %.0f do its work (modelled).",
        effort.all, effort.work + effort.sums);
    // At -O2, gcc keeps even a loop of three.
    bool needs_pragma = !compiler_vectorizes(&code->compiler) && !code->compiler.is_fortran;
    proposal->advice =
        words(code->facts,
              "Make the count a constant that the compiler can see, with a version for "
              "each common count if need be%s. Or swap the loops so that the long one is inside.",
              needs_pragma ? ", and put `#pragma GCC unroll 8` before the loop" : "");
}
