#include "measure/worklist.h"

#include <math.h>

#include "base/clock.h"
#include "base/short_name.h"
#include "base/text.h"

#define LEAST_SHARE 0.005
#define LEAST_SAMPLES 5

// Innermost loops are taken until they hold this much of their kind's time, however little that is.
#define INNERMOST_COVER 0.7

// A loop with others inside is altered as one with them, if it has this much of the nest's time.
#define OWN_SHARE 0.75

// A snapshot is the better for a loop the more of it there is in this long after it first runs.
#define OUTLOOK_NS (300 * NS_PER_MS)

// No machine gives a trial its own pages faster.
#define LEAST_NS_PER_BYTE 0.1

struct outlook {
    uint64_t first; // the time of the loop's first sample after the snapshot
    uint64_t samples;
};

struct loop_samples {
    uint64_t count;
    double time_sum;          // of when they were taken
    uint64_t nested;          // with those of the loops within it
    uint64_t repeats;         // of those, how many followed another in their thread
    struct outlook *outlooks; // by snapshot
};

struct survey {
    const struct run *run;
    const struct snapshot_list *snapshots;
    uint32_t metric;
    uint64_t total;
    uint64_t innermost;
    struct loop_samples *loops;
    uint32_t *last_loops; // by thread
    struct arena arena;
};

static void note_outlooks(struct survey *survey, struct loop_samples *loop, uint32_t thread,
                          uint64_t time)
{
    const struct run *run = survey->run;
    uint32_t pid = run->processes.items[run->threads.items[thread].process].pid;
    if (!loop->outlooks)
        loop->outlooks = arena_array(&survey->arena, struct outlook, survey->snapshots->count);
    for (size_t i = 0; i < survey->snapshots->count; i++) {
        const struct snapshot *snapshot = survey->snapshots->items[i];
        struct outlook *outlook = &loop->outlooks[i];
        if ((uint32_t)snapshot->origin != pid || time < snapshot->time)
            continue;
        outlook->first = outlook->samples ? MIN(outlook->first, time) : time;
        outlook->samples +=
            time < MAX(outlook->first, snapshot->time + snapshot->pause) + OUTLOOK_NS;
    }
}

static bool is_within(const struct run *run, uint32_t loop, uint32_t outer)
{
    while (loop && loop != outer)
        loop = run->loops.items[loop].parent;
    return loop;
}

static struct error *count_sample(void *context, const struct run_sample *sample)
{
    struct survey *survey = context;
    if (sample->metric != survey->metric || sample->is_from_clock)
        return NULL;
    const struct run_context *where = &survey->run->contexts.items[sample->context];
    uint32_t loop = run_stack_frame(survey->run, where->stack)->loop;
    survey->total++;
    for (uint32_t outer = loop; outer; outer = survey->run->loops.items[outer].parent) {
        survey->loops[outer].nested++;
        survey->loops[outer].repeats +=
            is_within(survey->run, survey->last_loops[where->thread], outer);
    }
    if (loop) {
        survey->loops[loop].count++;
        survey->loops[loop].time_sum += (double)sample->microseconds * NS_PER_US;
        survey->innermost += survey->run->loops.items[loop].is_innermost;
        note_outlooks(survey, &survey->loops[loop], where->thread,
                      (uint64_t)sample->microseconds * NS_PER_US);
    }
    survey->last_loops[where->thread] = loop;
    return NULL;
}

static void choose_snapshot(const struct survey *survey, struct worklist_item *item)
{
    const struct loop_samples *samples = &survey->loops[item->loop];
    double middle = samples->time_sum / (double)samples->count;
    double best = 0;
    for (size_t i = 0; i < survey->snapshots->count; i++) {
        const struct outlook *outlook = &survey->loops[item->loop].outlooks[i];
        const struct snapshot *snapshot = survey->snapshots->items[i];
        uint64_t wait = outlook->first - MIN(outlook->first, snapshot->time + snapshot->pause);
        double worth = (double)outlook->samples / (double)(wait + OUTLOOK_NS);
        // Data grow and caches fill, so a loop is most like itself half way through its time.
        worth /= 1 + 2 * fabs((double)outlook->first - middle) / (middle + OUTLOOK_NS);
        if (outlook->samples && worth > best) {
            best = worth;
            item->snapshot = snapshot;
            item->wait = wait;
        }
    }
}

static bool is_named(const char *function, const struct string_vec *names)
{
    vec_foreach (name, names) {
        AUTO_FREE char *plain = name_without_parameters(*name);
        if (name_likeness(function, *name, plain) != NAME_UNLIKE)
            return true;
    }
    return text_matches_any(function, names->items, names->count);
}

static bool is_wanted(const struct survey *survey, uint32_t loop,
                      const struct string_vec *functions)
{
    const struct run *run = survey->run;
    uint64_t count = survey->loops[loop].count;
    if (!count || (double)count < OWN_SHARE * (double)survey->loops[loop].nested)
        return false;
    if (functions->count)
        return is_named(run->functions.items[run->loops.items[loop].function].name, functions);
    return count >= LEAST_SAMPLES;
}

static int compare_items(const void *a, const void *b)
{
    const struct worklist_item *left = a;
    const struct worklist_item *right = b;
    int order = COMPARE(right->share, left->share);
    return order ? order : COMPARE(left->loop, right->loop);
}

static void drop_minor_items(const struct survey *survey, struct worklist *worklist)
{
    double covered = 0;
    size_t kept = 0;
    vec_foreach (item, worklist) {
        bool is_innermost = survey->run->loops.items[item->loop].is_innermost;
        if (item->share >= LEAST_SHARE ||
            (is_innermost && covered < INNERMOST_COVER * (double)survey->innermost))
            worklist->items[kept++] = *item;
        covered += is_innermost ? (double)survey->loops[item->loop].count : 0;
    }
    worklist->count = kept;
}

static void list_items(const struct survey *survey, const struct string_vec *functions,
                       struct worklist *worklist)
{
    for (uint32_t loop = 1; loop < survey->run->loops.count; loop++) {
        const struct loop_samples *samples = &survey->loops[loop];
        if (!is_wanted(survey, loop, functions))
            continue;
        struct worklist_item item = { loop,
                                      .share = (double)samples->count / (double)survey->total };
        // How often one of its samples is followed by another tells, whatever the run's phases.
        item.local_share = fmax((double)samples->repeats / (double)samples->nested, item.share);
        choose_snapshot(survey, &item);
        vec_push(worklist, item);
    }
    vec_sort(worklist, compare_items);
    if (!functions->count)
        drop_minor_items(survey, worklist);
}

struct error *worklist_make(const struct run *run, const struct snapshot_list *snapshots,
                            const struct string_vec *functions, struct worklist *worklist)
{
    struct survey survey = { run, snapshots, .metric = run_find_metric(run, "time") };
    survey.loops = arena_array(&survey.arena, struct loop_samples, run->loops.count);
    survey.last_loops = arena_array(&survey.arena, uint32_t, run->threads.count);
    struct error *error = run_scan_samples(run, count_sample, &survey);
    if (!error)
        list_items(&survey, functions, worklist);
    arena_deinit(&survey.arena);
    return error;
}

uint64_t worklist_opening_time(const struct worklist_item *item)
{
    double bytes = item->snapshot ? (double)item->snapshot->resident_bytes : 0;
    return item->wait + (uint64_t)(LEAST_NS_PER_BYTE * bytes);
}
