// `short-loop`: an inner loop goes round so few times that getting in and out of it costs more than
// its work. Its iterations may even all fall to the straight code that the compiler put after it.
#include <math.h>

#include "analyze/advice/modelled_loop.h"
#include "x86/operands.h"

#define FEW_TRIPS 6

// The outer loop has this much of its own time on the inner one's lines if that is bypassed.
#define MOSTLY 0.6

// What the outer loop needs for its own control in any case.
#define OUTER_CONTROL 2

// Counting instructions is a rough guide to time.
#define COUNTING_ERROR 1.5

struct effort {
    double all;  // instructions for each iteration of the outer loop
    double work; // those that the source's own arithmetic and arrays need
    double time;
};

static bool is_work(const struct x86_insn *insn)
{
    struct x86_traits traits = x86_traits_of(insn);
    if (x86_memory_operand(insn))
        return !traits.is_stack_slot;
    if (traits.is_float || traits.is_packed)
        return traits.operation != X86_OP_MOVE && !x86_is_zero_idiom(insn);
    int64_t step;
    return x86_is_arithmetic(traits.operation) && !x86_adds_constant(insn, &step) &&
           traits.operation != X86_OP_ADD;
}

static uint32_t loop_of(const struct stored_code *code, uint32_t index)
{
    uint32_t frame = stored_code_frame_at(code, code->cfg->insns.items[index].address);
    return code->run->frames.items[frame].loop;
}

// Adds the blocks of a loop that were sampled, `times` over.
static void add_effort(const struct evidence *evidence, const struct stored_code *code,
                       uint32_t loop, double times, struct effort *effort)
{
    vec_foreach (block, &code->cfg->blocks) {
        if (!block->insn_count || loop_of(code, block->first_insn) != loop)
            continue;
        struct effort own = { 0 };
        for (uint32_t i = block->first_insn; i < x86_block_end(block); i++) {
            struct x86_insn insn;
            own.time += evidence_time_at(evidence, code, i);
            own.all++;
            own.work += x86_cfg_decode(code->cfg, i, &insn) && is_work(&insn);
        }
        effort->time += own.time;
        effort->all += own.time > 0 ? times * own.all : 0;
        effort->work += own.time > 0 ? times * own.work : 0;
    }
}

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
static double time_on_lines_of(const struct evidence *evidence, const struct stored_code *code,
                               uint32_t inner)
{
    double time = 0;
    vec_foreach (id, &code->frames) {
        const struct run_frame *frame = &code->run->frames.items[*id];
        if (frame->loop == code->run->loops.items[inner].parent && evidence->frame_time[*id] > 0 &&
            has_line(code, inner, frame))
            time += evidence->frame_time[*id];
    }
    return time;
}

static double time_in(const struct evidence *evidence, const struct stored_code *code,
                      uint32_t loop)
{
    struct effort effort = { 0 };
    add_effort(evidence, code, loop, 0, &effort);
    return effort.time;
}

// A loop within the hot one that hardly runs, though its lines hold most of the time; or 0.
static uint32_t find_bypassed(const struct evidence *evidence, const struct hot_loop *hot)
{
    const struct run *run = evidence->run;
    run_foreach (inner, &run->loops) {
        uint32_t id = run_id(&run->loops, inner);
        if (inner->parent == hot->id && inner->function == hot->code->function &&
            inner->is_innermost && inner->line != run->loops.items[hot->id].line &&
            time_on_lines_of(evidence, hot->code, id) > MOSTLY * hot->suspect.time &&
            time_in(evidence, hot->code, id) < 0.05 * hot->suspect.time)
            return id;
    }
    return 0;
}

static struct finding *add_finding(const struct modelled_loop *loop, struct evidence *evidence,
                                   uint32_t inner, const struct effort *effort,
                                   struct advice *advice)
{
    double ratio = (effort->work + OUTER_CONTROL) / effort->all;
    struct forecast forecast = { "modelled", ratio, ratio / COUNTING_ERROR,
                                 ratio * COUNTING_ERROR };
    if (!forecast_is_worth_it(forecast))
        return NULL;
    struct hot_loop both = *loop->hot;
    both.suspect.time = fmax(effort->time, both.suspect.time);
    struct place statement = place_of_loop(evidence->run, inner);
    if (evidence->run->files.items[statement.file].is_user)
        both.suspect.place = statement;
    struct finding *finding = modelled_loop_advise(&(struct modelled_loop){ .hot = &both },
                                                   evidence, "short-loop", forecast, advice);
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
    uint32_t bypassed = hot->id ? find_bypassed(evidence, hot) : 0;
    // A loop that ends when its data say so has no count to make constant.
    bool is_short = trips <= FEW_TRIPS && row->parent && loop->path &&
                    !loop->path->mix.data_branches && !loop->waits_for_memory;
    if (!bypassed && !is_short)
        return false;

    struct effort effort = { 0 };
    add_effort(evidence, hot->code, bypassed ? hot->id : row->parent, 1, &effort);
    if (!bypassed)
        add_effort(evidence, hot->code, hot->id, trips, &effort);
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
