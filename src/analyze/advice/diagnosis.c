// Splits a piece of code's time among its limits, by the best evidence that there is: replay; else
// the loop's variants and the simulator; else where its samples fell.
#include <math.h>

#include "analyze/advice/hot_code.h"

// What code that is not held up runs in a cycle, roughly.
#define USUAL_IPC 3

#define ANY_LOOP UINT32_MAX

// Of its executions, a load that is waited for misses L2 in at least this share.
#define OFTEN 0.2

static void add_counts(const struct facts *facts, uint32_t function, uint32_t loop,
                       struct frame_counts *sum)
{
    const struct stored_code *stored = evidence_code(facts->evidence, function);
    for (size_t i = 0; stored && i < stored->frames.count; i++) {
        uint32_t frame = stored->frames.items[i];
        if (loop != ANY_LOOP && facts->run->frames.items[frame].loop != loop)
            continue;
        sum->instructions += facts->counts[frame].instructions;
        sum->mispredictions += facts->counts[frame].mispredictions;
    }
}

struct frame_counts hot_code_counts(const struct hot_code *code, bool with_callees)
{
    const struct facts *facts = code->facts;
    struct frame_counts sum = { 0 };
    add_counts(facts, code->function, code->is_whole_function ? ANY_LOOP : code->loop, &sum);
    AUTO(id_map_deinit) struct id_map counted = { 0 };
    for (size_t i = 0; with_callees && i < code->rows->callees.count; i++) {
        const struct run_frame *frame =
            row_frame(facts->run, facts_row(facts, code->rows->callees.items[i]));
        bool is_new;
        id_map_get(&counted, code_key(frame), &is_new);
        if (is_new)
            add_counts(facts, frame->function, frame->loop, &sum);
    }
    return sum;
}

double misprediction_share(const struct facts *facts, struct frame_counts counts)
{
    double lost = counts.mispredictions * facts->misprediction_cycles;
    return lost / (lost + counts.instructions / USUAL_IPC);
}

static double simulated_branch_share(const struct hot_code *code)
{
    if (isnan(code->cycles) || !code->seen)
        return misprediction_share(code->facts, hot_code_counts(code, false));
    double lost = code->seen->rates[RATE_MISPREDICTIONS] * code->facts->misprediction_cycles;
    return isnan(lost) ? NAN : fmin(lost / code->cycles, 1);
}

struct culprit simulated_branch(const struct hot_code *code, double share)
{
    const struct facts *facts = code->facts;
    uint32_t worst = 0;
    for (size_t i = 0; code->stored && i < code->stored->frames.count; i++) {
        uint32_t frame = code->stored->frames.items[i];
        if ((code->is_whole_function || facts->run->frames.items[frame].loop == code->loop) &&
            facts->counts[frame].mispredictions > facts->counts[worst].mispredictions)
            worst = frame;
    }
    double all = hot_code_counts(code, false).mispredictions;
    return (struct culprit){ worst, .share = worst
                                                 ? share * facts->counts[worst].mispredictions / all
                                                 : 0 };
}

// Samples pile up on a load that misses. It is known by the simulator or, failing that, by its
// steps.
static struct culprit sampled_misses(const struct hot_code *code, double *share)
{
    const struct facts *facts = code->facts;
    struct culprit worst = { 0 };
    bool is_known = code->path && code->level;
    double time = 0;
    vec_foreach (hot, &code->insns) {
        uint32_t frame = stored_code_frame_at(code->stored, hot->insn.address);
        const struct frame_counts *counts = &facts->counts[frame];
        is_known |= counts->instructions > 0;
        if (hot->time > 0 && counts->misses > OFTEN * counts->instructions) {
            time += hot->time;
            if (hot->time > worst.share * code->time)
                worst = (struct culprit){ frame, .share = hot->time / code->time };
        }
    }
    for (size_t i = 0; !worst.frame && code->path && code->level > 1 && i < code->path->insns.count;
         i++) {
        const struct model_insn *insn = &code->path->insns.items[i];
        if (insn->walk && stream_is_scattered(&code->path->streams.items[insn->stream]))
            time += evidence_time_at(facts->evidence, code->stored, insn->index);
    }
    *share = is_known ? fmin(time / code->time, 1) : NAN;
    return worst;
}

// DL1 also cuts a chain that passes through memory, so it is believed only down to the model's
// cycles, which have the data in L1 and the chain whole.
static double memory_share(const struct hot_code *code, double sampled, double branches)
{
    double in_l1 = measured_ratio(&code->measured, WITH(DL1));
    double modelled = code->estimate.cycles / code->cycles;
    if (!isnan(in_l1))
        return 1 - fmin(fmax(in_l1, modelled), 1);
    if (isnan(modelled) || takes_many_paths(code->model))
        return sampled;
    bool misses = sampled > 0 || code->memory_cycles > code->estimate.cycles;
    return misses ? fmax(1 - modelled - branches, 0) : 0;
}

static struct diagnosis without_replay(const struct hot_code *code)
{
    double branches = simulated_branch_share(code);
    double sampled;
    struct diagnosis diagnosis = { .access = sampled_misses(code, &sampled) };
    double memory = memory_share(code, sampled, fmax(branches, 0));
    if (!isnan(branches) || memory > 0 || !isnan(code->cycles))
        diagnosis.basis = BASIS_MODELLED;
    diagnosis.parts[WHY_MEMORY] = fmax(memory, 0);
    diagnosis.parts[WHY_BRANCHES] = fmin(fmax(branches, 0), 1 - diagnosis.parts[WHY_MEMORY]);
    diagnosis.parts[WHY_CORE] = 1 - diagnosis.parts[WHY_MEMORY] - diagnosis.parts[WHY_BRANCHES];
    return diagnosis;
}

static struct diagnosis diagnosis_of_replay(const struct why_code *replayed)
{
    struct diagnosis diagnosis = { .basis = replayed->split.basis };
    why_part_foreach (part)
        diagnosis.parts[part] = replayed->split.parts[part];
    vec_foreach (site, &replayed->sites) {
        struct culprit *culprit = site->part == WHY_MEMORY ? &diagnosis.access : &diagnosis.branch;
        if (site->share > culprit->share)
            *culprit = (struct culprit){ site->frame, site->datum, site->share };
    }
    return diagnosis;
}

struct diagnosis diagnosis_of(const struct hot_code *code)
{
    if (!(code->time > 0))
        return (struct diagnosis){ .parts[WHY_CORE] = 1 };
    enum basis replayed = code->replayed.split.basis;
    struct diagnosis diagnosis = replayed == BASIS_MEASURED || (replayed && isnan(code->cycles))
                                     ? diagnosis_of_replay(&code->replayed)
                                     : without_replay(code);
    struct culprit simulated = simulated_branch(code, diagnosis.parts[WHY_BRANCHES]);
    if (simulated.share > diagnosis.branch.share)
        diagnosis.branch = simulated;
    const struct run_access_group *group = costliest_group(code, NULL);
    if (!diagnosis.access.frame && group && code->stored)
        diagnosis.access.frame = stored_code_frame_at(code->stored, group->address);
    return diagnosis;
}
