// `branch`: a loop loses much of its time to a branch that goes now one way and now the other.
#include "analyze/advice/remedies.h"

// Code without the branch does the work of both its sides, and then chooses.
#define CHOOSING_COST 1.2

// From a loaded value to the next address: a comparison, its outcome as a number, and an addition.
#define STEERING_CYCLES 3

// In a longer loop, the sides of a branch are seldom simple enough to do both.
#define SHORT_LOOP 64

void say_branch(struct proposal *proposal, const struct hot_code *code, uint32_t frame)
{
    const struct facts *facts = code->facts;
    const struct frame_counts *counts = &facts->counts[frame];
    if (!frame)
        return;
    proposal->place = why_place(facts->run, frame);
    if (!facts->run->files.items[proposal->place.file].is_user)
        proposal->place = code->place;
    const char *rate = counts->instructions > 0 && counts->mispredictions > 0
                           ? words(facts, " %.0f%% of the time (simulated)",
                                   100 * fmin(counts->mispredictions / counts->instructions, 1))
                           : "";
    say(proposal,
        "The processor guesses which way the branch on %s will go, and is wrong%s. Each time, it "
        "throws away the work that it had begun.",
        words_quoting(code, why_place(facts->run, frame)), *rate ? rate : " often");
}

bool branch_leaves_loop(const struct hot_code *code, uint32_t frame)
{
    uint64_t address = code->facts->run->frames.items[frame].address;
    uint32_t loop = code->stored ? x86_loop_at(code->stored->loops, address) : X86_NONE;
    if (loop == X86_NONE)
        return false;
    const struct x86_cfg *cfg = code->stored->cfg;
    x86_foreach_edge (next, &cfg->blocks.items[x86_cfg_block_at(cfg, address)].successors) {
        if (!x86_loop_contains(code->stored->loops, loop, *next))
            return true;
    }
    return false;
}

// Of the two likeliest: the others are for branches that seldom go their way.
static double slowest_path(const struct hot_code *code)
{
    double cycles = NAN;
    for (size_t i = 0; i < MIN(code->model->paths.count, 2); i++) {
        const struct model_path *path = &code->model->paths.items[i];
        AUTO(model_estimate_deinit) struct model_estimate estimate;
        model_estimate_init(&estimate, path, code->facts->costs);
        cycles = path->mix.calls ? cycles : fmax(cycles, estimate.cycles);
    }
    return cycles;
}

static bool steps_otherwise_in(const struct model_path *path, uint64_t address, int64_t stride)
{
    vec_foreach (insn, &path->insns) {
        if (insn->address == address)
            return path->streams.items[insn->stream].stride != stride;
    }
    return false;
}

// As in a merge, where each comparison decides which list is read next; or in a search, where it
// decides the address.
static bool branches_steer_loads(const struct hot_code *code)
{
    vec_foreach (insn, &code->path->insns) {
        if (!insn->traits.load_bytes || insn->traits.store_bytes || !insn->walk)
            continue;
        vec_foreach (path, &code->model->paths) {
            if (steps_otherwise_in(path, insn->address,
                                   code->path->streams.items[insn->stream].stride))
                return true;
        }
    }
    return false;
}

// A predicted branch lets the next load begin at once. Without one, that load waits for this.
static double cycles_without_branches(const struct hot_code *code)
{
    double cycles = CHOOSING_COST * slowest_path(code);
    if (cycles > 0 && branches_steer_loads(code))
        return fmax(cycles, code->facts->costs->core.load_latency + STEERING_CYCLES);
    vec_foreach (path, &code->model->paths) {
        if (cycles > 0 && model_carries_a_decision(path))
            return fmax(cycles, STEERING_CYCLES + 1);
    }
    return cycles;
}

// Every method finds less than mispredictions truly cost. So where they are most of what the model
// does not explain, they are taken to be all of it.
static struct forecast forecast_without_branch(const struct hot_code *code)
{
    const double *parts = code->diagnosis.parts;
    double lost = code->diagnosis.branch.share;
    double work = cycles_without_branches(code) / code->cycles;
    double others = 1 - parts[WHY_CORE] - lost;
    double core = lost >= parts[WHY_CORE] - work ? work : parts[WHY_CORE];
    double ratio = isnan(work) ? NAN : fmax(others + core, code->memory_cycles / code->cycles);
    return (struct forecast){ BASIS_MODELLED, ratio, fmin(ratio, work) / CHOOSING_COST,
                              fmax(1 - lost / 2, ratio) };
}

void remove_branch(const struct hot_code *code, struct proposals *proposals)
{
    const struct culprit *branch = &code->diagnosis.branch;
    const struct hot_insn *insn =
        hot_code_insn_at(code, code->facts->run->frames.items[branch->frame].address);
    if (!code->path || code->path->mix.calls || !insn || insn->insn.flow != X86_FLOW_BRANCH ||
        branch_leaves_loop(code, branch->frame) ||
        !forecast_is_worth_it(forecast_at_best(1 - branch->share)))
        return;
    double odds = code->insns.count <= SHORT_LOOP ? ODDS_LIKELY : ODDS_OPEN;
    struct proposal *proposal =
        propose(proposals, code, "branch", odds, forecast_without_branch(code));
    if (!proposal)
        return;
    say_branch(proposal, code, branch->frame);
    say_cycles(proposal, code, "without that branch");
    proposal->advice = BRANCH_FREE_ADVICE;
}
