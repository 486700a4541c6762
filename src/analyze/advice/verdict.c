#include "analyze/advice/verdict.h"

#include "base/text.h"

// An alternative is for the same time if it is about this much of the finding's.
#define MOST_OF_IT 0.5

static double speedup_of(const struct proposal *proposal, double ratio)
{
    return 1 / (1 - proposal_saving(proposal, ratio));
}

static struct finding_place place_to_show(const struct proposal *proposal, struct place_time at)
{
    const struct facts *facts = proposal->facts;
    return (struct finding_place){
        .cause = at.cause,
        .function = place_function_name(facts->run, &at.place),
        .file = facts->run->files.items[at.place.file].path,
        .line = at.place.line,
        .share = at.time / (proposal->is_delay ? facts->threads.elapsed : facts->evidence->time),
    };
}

static int by_share(const void *left, const void *right, void *context)
{
    const struct finding_place *a = left, *b = right;
    const struct finding *finding = context;
    bool is_a_own = a->function == finding->function && a->line == finding->line;
    bool is_b_own = b->function == finding->function && b->line == finding->line;
    return COMPARE(is_b_own, is_a_own) ?: COMPARE(b->share, a->share) ?: COMPARE(a->line, b->line);
}

static void add_places(const struct proposal *proposal, struct finding *finding)
{
    vec_foreach (entry, &proposal->places)
        vec_push(&finding->places, place_to_show(proposal, entry->value));
    if (!finding->places.count)
        vec_push(&finding->places,
                 (struct finding_place){ finding->cause, finding->function, finding->file,
                                         finding->line, finding->share });
    vec_sort_with(&finding->places, by_share, finding);
    if (proposal->fix_at.line)
        finding->fix_at = place_to_show(proposal, (struct place_time){ .place = proposal->fix_at });
}

static struct finding_option option_of(const struct proposal *proposal, const char *advice,
                                       struct forecast forecast)
{
    return (struct finding_option){ proposal->cause, advice, forecast.basis,
                                    speedup_of(proposal, forecast.ratio) };
}

static void add_options(const struct proposals *proposals, const struct proposal *proposal,
                        struct finding *finding)
{
    if (proposal->then) {
        vec_push(&finding->steps, option_of(proposal, proposal->advice, proposal->first));
        vec_push(&finding->steps,
                 option_of(proposal, proposal_last_step(proposal), proposal->forecast));
    }
    vec_foreach (item, proposals) {
        const struct proposal *other = *item;
        if (other->winner == proposal && !other->is_absorbed &&
            other->time >= MOST_OF_IT * proposal->time)
            vec_push(&finding->alternatives,
                     option_of(other, proposal_advice(other), other->forecast));
    }
}

static struct finding finding_of(const struct proposals *proposals, struct proposal *proposal)
{
    const struct run *run = proposal->facts->run;
    const struct place *place = &proposal->place;
    struct forecast forecast = proposal->forecast;
    struct finding finding = {
        .cause = proposal->cause,
        .process = run->processes.items[proposal->process].name,
        .module = run_module_name(run, run->functions.items[place->function].module),
        .function = place_function_name(run, place),
        .file = run->files.items[place->file].path,
        .line = place->line,
        .source = run_source_line(run, place->file, place->line),
        .loop_address = run->loops.items[proposal->loop].address,
        .share = proposal_share(proposal),
        .is_wait_for_work = proposal->is_wait_for_work,
        .basis = forecast.basis,
        .speedup = speedup_of(proposal, forecast.ratio),
        .least_speedup = speedup_of(proposal, forecast.worst),
        .most_speedup = speedup_of(proposal, forecast.best),
        .evidence = proposal->evidence,
        .advice = proposal_advice(proposal),
    };
    proposal->evidence = (struct string_vec){ 0 };
    add_places(proposal, &finding);
    add_options(proposals, proposal, &finding);
    return finding;
}

static double saving(const struct finding *finding)
{
    return finding->basis ? 1 - 1 / finding->speedup : 0;
}

// Two waits that overlap, say, are the same seconds twice. The later finding
// then gets its part of only what the earlier ones leave.
static void yield_to_earlier(struct advice *advice, struct finding *finding, double remaining)
{
    advice_explain(advice, finding,
                   "By itself this would save %.0f%% of the run, but some of that is the same time "
                   "as above. The gain given is what it adds to those findings.",
                   100 * saving(finding));
    finding->speedup = 1 / (1 - saving(finding) * remaining);
    finding->least_speedup = fmin(finding->least_speedup, finding->speedup);
    if (finding->basis == BASIS_MEASURED)
        finding->basis = BASIS_MODELLED;
    finding->steps.count = 0;
}

// Faster code shortens the waits for it too, so those two kinds of gain multiply and do not add.
static void add_up(struct advice *advice)
{
    double waits = 0, others = 0;
    vec_foreach (finding, &advice->findings) {
        double *saved = finding->is_wait_for_work ? &waits : &others;
        if (saving(finding) >= 1 - *saved)
            yield_to_earlier(advice, finding, 1 - *saved);
        *saved += saving(finding);
        advice->is_bound |= finding->basis == BASIS_BOUND;
    }
    advice->speedup = 1 / ((1 - waits) * (1 - others));
}

void verdict_reach(struct proposals *proposals, struct advice *advice)
{
    proposals_rank(proposals);
    vec_foreach (item, proposals) {
        if (!(*item)->winner && !(*item)->is_dropped)
            vec_push(&advice->findings, finding_of(proposals, *item));
    }
    add_up(advice);
}
