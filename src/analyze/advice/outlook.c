#include "analyze/advice/outlook.h"

#include <math.h>

#include "analyze/loops/prospects.h"
#include "run/user_code.h"

// Findings that gain this much together leave no need for more.
#define ENOUGH_GAIN 1.25

// A gain for all loops together that is worth a note.
#define NOTABLE_GAIN 1.1

#define FLAT_SHARE 0.1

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

static void describe_shape(struct evidence *evidence)
{
    const struct run *run = evidence->run;
    AUTO_FREE double *times = new_array(double, run->functions.count);
    run_foreach (frame, &run->frames)
        times[frame->function] += evidence->frame_time[run_id(&run->frames, frame)];
    bool is_flat = true;
    for (uint32_t function = 1; function < run->functions.count; function++) {
        if (times[function] < FLAT_SHARE * evidence->time)
            continue;
        is_flat = false;
        if (is_interpreter(evidence, function, times[function]))
            strset_printf(
                evidence->notes,
                "%s looks like the main loop of an interpreter, whose profile is flat. The larger "
                "gains lie in the program that it interprets, which needs that language's own "
                "profiler.",
                run->functions.items[function].name);
    }
    if (is_flat) {
        strset_printf(evidence->notes,
                      "The profile is flat: no function takes a tenth of the time. Look for work "
                      "that need not be done, with payoff report --tree.");
    }
}

static void add_up_loops(struct evidence *evidence)
{
    AUTO(loop_study_deinit) struct loop_study study = { 0 };
    if (!succeeded(loop_study_init(&study, evidence->run, &(struct loop_filter){ 0 })))
        return;
    loop_study_estimate(&study, &evidence->costs);
    double in_l1 = 0;
    vec_foreach (loop, &study.loops)
        in_l1 += loop->time * fmax(1 - measured_ratio(&loop->measured, WITH(DL1)), 0);
    if (evidence_speedup(evidence, in_l1) >= NOTABLE_GAIN)
        strset_printf(evidence->notes,
                      "If every loop that was timed had its data in L1, the program would be %.2fx "
                      "as fast (measured). payoff loops lists them.",
                      evidence_speedup(evidence, in_l1));

    AUTO(prospect_deinit) struct prospect vectors;
    prospect_init(&vectors, &study, WHAT_IF_VECTORIZED);
    if (vectors.steps.count > 1 && vec_last(&vectors.steps)->speedup >= NOTABLE_GAIN)
        strset_printf(
            evidence->notes,
            "If all %zu loops that could be were vectorised, the program would be at most "
            "%.2fx as fast (modelled). payoff loops --cluster groups them.",
            vectors.steps.count, vec_last(&vectors.steps)->speedup);
}

void outlook_add_notes(struct evidence *evidence, const struct advice *advice)
{
    // With too few samples, the run's own warnings say so.
    if (evidence->samples < LEAST_SAMPLES || (advice->speedup >= ENOUGH_GAIN && !advice->is_bound))
        return;
    if (!evidence->has_user_code) {
        strset_printf(evidence->notes,
                      "None of the sampled code counts as yours, so there is nothing "
                      "to advise on. Name your sources with --user-code GLOB.");
        return;
    }
    describe_shape(evidence);
    if (evidence->run->experiments.count < 2 && evidence->run->loops.count > 1)
        strset_printf(evidence->notes,
                      "No loop was timed in a snapshot, so what memory and branches cost the loops "
                      "was not examined. payoff PROGRAM times them, if the run is long enough.");
    add_up_loops(evidence);
}
