#include "measure/variants/experiments.h"

#include "base/clock.h"
#include "base/progress.h"
#include "measure/variants/loop_experiment.h"

// Less than this for a loop gives too few variants to tell anything by.
#define LEAST_ALLOWANCE_NS (500 * NS_PER_MS)

// A loop with this much of the time is worth a note if its experiments were cut short.
#define NOTABLE_SHARE 0.1

static struct error *parse_variants(const struct string_vec *texts, struct recipe_vec *recipes)
{
    vec_foreach (text, texts)
        TRY(recipe_parse(*text, vec_push(recipes, (struct recipe){ 0 })));
    return NULL;
}

struct error *experiments_check(const struct experiment_options *options)
{
    AUTO_VEC struct recipe_vec recipes = { 0 };
    return parse_variants(&options->variants, &recipes);
}

// A loop may use its share of the time that is left. Most need less, which leaves more for the
// rest.
static uint64_t deadline_for(const struct worklist *worklist, const struct worklist_item *item,
                             uint64_t deadline)
{
    uint64_t now = clock_now();
    if (now >= deadline)
        return deadline;
    double remaining_share = 0;
    for (const struct worklist_item *later = item; later <= vec_last(worklist); later++)
        remaining_share += later->snapshot || later == item ? later->share : 0;
    uint64_t allowance = (uint64_t)((double)(deadline - now) * item->share / remaining_share);
    return MIN(now + MAX(allowance, LEAST_ALLOWANCE_NS) + item->wait, deadline);
}

static struct error *hold_inquiries(struct loop_experiment loop_experiment,
                                    const struct snapshot_list *snapshots,
                                    const struct experiment_options *options)
{
    AUTO_VEC struct recipe_vec asked = { 0 };
    AUTO_VEC struct worklist worklist = { 0 };
    TRY(parse_variants(&options->variants, &asked));
    TRY(worklist_make(loop_experiment.run, snapshots, &options->functions, &worklist));
    if (options->functions.count && !worklist.count)
        return error_new("no loop of '%s' was sampled. payoff loops lists those that were",
                         options->functions.items[0]);

    uint64_t deadline = loop_experiment.deadline;
    struct progress progress = progress_begin("Experimenting on loops", worklist.count);
    loop_experiment.asked = &asked;
    double unfinished = 0;
    vec_foreach (item, &worklist) {
        loop_experiment.item = item;
        loop_experiment.deadline = deadline_for(&worklist, item, deadline);
        loop_experiment_hold(&loop_experiment);
        if (clock_now() >= loop_experiment.deadline && item->share >= NOTABLE_SHARE)
            unfinished += item->share;
        progress_add(&progress, 1);
    }
    progress_end(&progress);
    if (unfinished > 0)
        run_writer_note(loop_experiment.writer,
                        "The budget ran out before all was tried on loops that have %.0f%% of the "
                        "time, so findings may be missing. Give a larger --budget.",
                        100 * unfinished);
    return NULL;
}

void experiments_run(struct run_writer *writer, const struct run *run,
                     const struct snapshot_list *snapshots,
                     const struct experiment_options *options, uint64_t deadline)
{
    struct loop_experiment loop_experiment = { writer, run, .deadline = deadline };
    AUTO_PTR(error_destroy)
    struct error *error = hold_inquiries(loop_experiment, snapshots, options);
    if (error)
        run_writer_note(writer, "No experiments were made: %s.", error->message);
}
