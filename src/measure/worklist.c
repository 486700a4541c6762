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

struct tally {
    const struct run *run;
    const struct snapshot_list *snapshots;
    uint32_t metric;
    uint64_t total;
    uint64_t innermost;
    struct loop_samples *loops;
    uint32_t *last_loops; // by thread
    struct arena arena;
};

static void note_outlooks(struct tally *tally, struct loop_samples *loop, uint32_t thread,
                          uint64_t time)
{
    const struct run *run = tally->run;
    uint32_t pid = run->processes.items[run->threads.items[thread].process].pid;
    if (!loop->outlooks)
        loop->outlooks = arena_array(&tally->arena, struct outlook, tally->snapshots->count);
    for (size_t i = 0; i < tally->snapshots->count; i++) {
        const struct snapshot *snapshot = tally->snapshots->items[i];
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
    struct tally *tally = context;
    if (sample->metric != tally->metric || sample->is_from_clock)
        return NULL;
    const struct run_context *where = &tally->run->contexts.items[sample->context];
    uint32_t loop = run_stack_frame(tally->run, where->stack)->loop;
    tally->total++;
    for (uint32_t outer = loop; outer; outer = tally->run->loops.items[outer].parent) {
        tally->loops[outer].nested++;
        tally->loops[outer].repeats +=
            is_within(tally->run, tally->last_loops[where->thread], outer);
    }
    if (loop) {
        tally->loops[loop].count++;
        tally->loops[loop].time_sum += (double)sample->microseconds * NS_PER_US;
        tally->innermost += tally->run->loops.items[loop].is_innermost;
        note_outlooks(tally, &tally->loops[loop], where->thread,
                      (uint64_t)sample->microseconds * NS_PER_US);
    }
    tally->last_loops[where->thread] = loop;
    return NULL;
}

static void choose_snapshot(const struct tally *tally, struct worklist_item *item)
{
    const struct loop_samples *samples = &tally->loops[item->loop];
    double middle = samples->time_sum / (double)samples->count;
    double best = 0;
    for (size_t i = 0; i < tally->snapshots->count; i++) {
        const struct outlook *outlook = &tally->loops[item->loop].outlooks[i];
        const struct snapshot *snapshot = tally->snapshots->items[i];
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

static bool is_wanted(const struct tally *tally, uint32_t loop, const struct string_vec *functions)
{
    const struct run *run = tally->run;
    uint64_t count = tally->loops[loop].count;
    if (!count || (double)count < OWN_SHARE * (double)tally->loops[loop].nested)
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

static void drop_minor_items(const struct tally *tally, struct worklist *worklist)
{
    double covered = 0;
    size_t kept = 0;
    vec_foreach (item, worklist) {
        bool is_innermost = tally->run->loops.items[item->loop].is_innermost;
        if (item->share >= LEAST_SHARE ||
            (is_innermost && covered < INNERMOST_COVER * (double)tally->innermost))
            worklist->items[kept++] = *item;
        covered += is_innermost ? (double)tally->loops[item->loop].count : 0;
    }
    worklist->count = kept;
}

static void list_items(const struct tally *tally, const struct string_vec *functions,
                       struct worklist *worklist)
{
    for (uint32_t loop = 1; loop < tally->run->loops.count; loop++) {
        const struct loop_samples *samples = &tally->loops[loop];
        if (!is_wanted(tally, loop, functions))
            continue;
        struct worklist_item item = { loop,
                                      .share = (double)samples->count / (double)tally->total };
        // How often one of its samples is followed by another tells, whatever the run's phases.
        item.local_share = fmax((double)samples->repeats / (double)samples->nested, item.share);
        choose_snapshot(tally, &item);
        vec_push(worklist, item);
    }
    vec_sort(worklist, compare_items);
    if (!functions->count)
        drop_minor_items(tally, worklist);
}

struct error *worklist_make(const struct run *run, const struct snapshot_list *snapshots,
                            const struct string_vec *functions, struct worklist *worklist)
{
    struct tally tally = { run, snapshots, .metric = run_find_metric(run, "time") };
    tally.loops = arena_array(&tally.arena, struct loop_samples, run->loops.count);
    tally.last_loops = arena_array(&tally.arena, uint32_t, run->threads.count);
    struct error *error = run_scan_samples(run, count_sample, &tally);
    if (!error)
        list_items(&tally, functions, worklist);
    arena_deinit(&tally.arena);
    return error;
}

uint64_t worklist_opening_time(const struct worklist_item *item)
{
    double bytes = item->snapshot ? (double)item->snapshot->resident_bytes : 0;
    return item->wait + (uint64_t)(LEAST_NS_PER_BYTE * bytes);
}
