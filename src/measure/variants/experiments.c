#include "measure/variants/experiments.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/short_name.h"
#include "base/text.h"
#include "measure/variants/loop_experiment.h"

// Less than this for a loop gives too few variants to tell anything by.
#define LEAST_ALLOWANCE_NS (500 * NS_PER_MS)

// A loop may overrun its allowance by so many times as much.
#define OVERRUN 2

// A gap in the experiments is worth a note if its loops have this much of the time.
#define NOTABLE_SHARE 0.1

// The loops that lack experiments for one reason.
struct gap {
    struct error *reason;
    uint32_t hottest;
    unsigned count;
    double share;
};

VEC_TYPE(gap_vec, struct gap);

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

// A loop should do with its share of the time that is left, and most need less. But one that is
// left half done tells little, so it may go on at the expense of those that are less hot.
static void set_time_limits(const struct worklist *worklist, uint64_t deadline,
                            struct loop_experiment *experiment)
{
    const struct worklist_item *item = experiment->item;
    uint64_t now = MIN(clock_now(), deadline);
    double remaining_share = 0;
    for (const struct worklist_item *later = item; later <= vec_last(worklist); later++)
        remaining_share += later->snapshot || later == item ? later->share : 0;
    double allowance = (double)(deadline - now) * item->share / remaining_share;
    uint64_t start = now + worklist_opening_time(item);
    experiment->goal = MIN(start + MAX((uint64_t)allowance, LEAST_ALLOWANCE_NS), deadline);
    experiment->deadline = MIN(experiment->goal + OVERRUN * (experiment->goal - now), deadline);
}

static void add_gap(struct gap_vec *gaps, const struct worklist_item *item, struct error *reason)
{
    vec_foreach (gap, gaps) {
        if (text_equal(gap->reason->message, reason->message)) {
            gap->count++;
            gap->share += item->share;
            error_destroy(reason);
            return;
        }
    }
    vec_push(gaps, (struct gap){ reason, item->loop, 1, item->share });
}

static void note_gap(struct run_writer *writer, const struct run *run, const struct gap *gap)
{
    const char *name = run->functions.items[run->loops.items[gap->hottest].function].name;
    AUTO_FREE char *function = name_without_parameters(name);
    AUTO_FREE char *others = gap->count > 1 ? xasprintf(" and %u more", gap->count - 1) : NULL;
    const char *reason = gap->reason->message;
    run_writer_note(writer,
                    "A loop in %s%s, with %.0f%% of the time, could not be fully measured, so "
                    "findings may be missing: %s.%s",
                    function, others ?: "", 100 * gap->share, reason,
                    strstr(reason, "budget") ? " Give a larger --budget." : "");
}

static struct error *time_loops(struct loop_experiment experiment,
                                const struct snapshot_list *snapshots,
                                const struct experiment_options *options)
{
    AUTO_VEC struct recipe_vec asked = { 0 };
    AUTO_VEC struct worklist worklist = { 0 };
    TRY(parse_variants(&options->variants, &asked));
    TRY(worklist_make(experiment.run, snapshots, &options->functions, &worklist));
    if (options->functions.count && !worklist.count)
        return error_new("no loop of '%s' was sampled. payoff loops lists those that were",
                         options->functions.items[0]);

    uint64_t deadline = experiment.deadline;
    struct progress progress = progress_begin("Experimenting on loops", worklist.count);
    experiment.asked = &asked;
    AUTO_VEC struct gap_vec gaps = { 0 };
    vec_foreach (item, &worklist) {
        experiment.item = item;
        set_time_limits(&worklist, deadline, &experiment);
        struct error *reason = loop_experiment_hold(&experiment);
        if (reason)
            add_gap(&gaps, item, reason);
        progress_add(&progress, 1);
    }
    progress_end(&progress);
    vec_foreach (gap, &gaps) {
        if (gap->share >= NOTABLE_SHARE)
            note_gap(experiment.writer, experiment.run, gap);
        error_destroy(gap->reason);
    }
    return NULL;
}

void experiments_run(struct run_writer *writer, const struct run *run,
                     const struct snapshot_list *snapshots,
                     const struct experiment_options *options, uint64_t deadline)
{
    struct loop_experiment experiment = { writer, run, .deadline = deadline };
    AUTO_PTR(error_destroy)
    struct error *error = time_loops(experiment, snapshots, options);
    if (error)
        run_writer_note(writer, "No experiments were made: %s.", error->message);
}
