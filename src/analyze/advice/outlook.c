#include "analyze/advice/outlook.h"

#include <math.h>

#include "run/user_code.h"

// An interpreter's main function is this long, jumps through a table, and has no one hot spot.
#define INTERPRETER_INSTRUCTIONS 1500
#define DISPATCH_SHARE 0.05
#define HOT_SPOT_SHARE 0.4

static double hottest_block_time(const struct evidence *evidence, const struct stored_code *code)
{
    double hottest = 0;
    vec_foreach (block, &code->cfg->blocks) {
        double time = 0;
        for (uint32_t i = block->first_insn; i < x86_block_end(block); i++)
            time += evidence_time_at(evidence, code, i);
        hottest = fmax(hottest, time);
    }
    return hottest;
}

// The time in blocks that end by jumping through a table.
static double dispatch_time(const struct evidence *evidence, const struct stored_code *code)
{
    double time = 0;
    vec_foreach (block, &code->cfg->blocks) {
        uint32_t end = x86_block_end(block);
        if (!block->insn_count || code->cfg->insns.items[end - 1].flow != X86_FLOW_INDIRECT_JUMP)
            continue;
        for (uint32_t i = block->first_insn; i < end; i++)
            time += evidence_time_at(evidence, code, i);
    }
    return time;
}

// The C library's printf has the same shape.
static bool is_interpreter(struct evidence *evidence, uint32_t function, double time)
{
    const struct run *run = evidence->run;
    const char *path = run->modules.items[run->functions.items[function].module].path;
    if (!path || is_runtime_module(path))
        return false;
    const struct stored_code *code = evidence_code(evidence, function);
    return code && code->cfg->insns.count >= INTERPRETER_INSTRUCTIONS &&
           dispatch_time(evidence, code) > DISPATCH_SHARE * time &&
           hottest_block_time(evidence, code) < HOT_SPOT_SHARE * time;
}

static void describe_shape(struct evidence *evidence, struct strset *notes)
{
    const struct run *run = evidence->run;
    AUTO_FREE double *times = new_array(double, run->functions.count);
    run_foreach (frame, &run->frames)
        times[frame->function] += evidence->frame_time[run_id(&run->frames, frame)];
    bool is_flat = true;
    for (uint32_t function = 1; function < run->functions.count; function++) {
        if (times[function] < HOT_SHARE * evidence->time)
            continue;
        is_flat = false;
        if (is_interpreter(evidence, function, times[function]))
            strset_printf(
                notes,
                "%s looks like the main loop of an interpreter, whose profile is flat. The larger "
                "gains lie in the program that it interprets, which needs that language's own "
                "profiler.",
                run->functions.items[function].name);
    }
    if (is_flat) {
        strset_printf(notes,
                      "The profile is flat: no function takes a tenth of the time. Look for work "
                      "that need not be done, with payoff report --tree; and "
                      "for a better build, with payoff try.");
    }
}

void outlook_add_notes(const struct facts *facts)
{
    if (facts->evidence->cost_rows.count)
        describe_shape(facts->evidence, facts->notes);
    else
        strset_printf(facts->notes, "None of the sampled code counts as yours, so there is nothing "
                                    "to advise on. Name your sources with --user-code GLOB.");
}
