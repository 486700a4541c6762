#include "analyze/query/breakdown.h"

#include <inttypes.h>

#define MOST_BUCKETS 250
#define LEAST_BUCKET_MICROSECONDS 1000

#define SLICE_KEYS "process,pid,thread,cpu,state,region"
#define PLACE_KEYS "module,function,inline,file,line,source,loop,instruction"
#define LOOP_KEYS "module,function,loop,loop_source"

static struct error *note_time(void *context, const struct run_sample *sample)
{
    int64_t *latest = context;
    *latest = MAX(*latest, sample->microseconds);
    return NULL;
}

// 1, 2 or 5 times a power of ten, so that the edges of buckets are times that people would type.
static int64_t choose_bucket(int64_t latest)
{
    static const int64_t steps[] = { 1, 2, 5 };
    for (int64_t decade = LEAST_BUCKET_MICROSECONDS;; decade *= 10) {
        array_foreach (step, steps) {
            if (latest / (*step * decade) < MOST_BUCKETS)
                return *step * decade;
        }
    }
}

static int by_slice_then_stack(const void *left, const void *right, void *context)
{
    const struct cell_map *cells = context;
    struct tally_cell a = cells->items[*(const uint32_t *)left].key;
    struct tally_cell b = cells->items[*(const uint32_t *)right].key;
    return COMPARE(a.outer, b.outer) ?: COMPARE(a.stack, b.stack);
}

static struct error *cut_slices(struct breakdown *breakdown, const struct run *run)
{
    int64_t latest = -1;
    TRY(run_scan_samples(run, note_time, &latest));
    breakdown->bucket_microseconds = choose_bucket(latest);
    breakdown->bucket_count = latest < 0 ? 0 : latest / breakdown->bucket_microseconds + 1;

    // In whole microseconds, lest rounding put a sample on the wrong side of an edge.
    AUTO_FREE char *keys = xasprintf(SLICE_KEYS ",cast(round(t * 1e6) as integer) / %" PRId64,
                                     breakdown->bucket_microseconds);
    struct tally_options options = { keys, .keeps_stacks = true };
    TRY(tally_init(&breakdown->slices, run, &breakdown->settings, &options));
    vec_last(&breakdown->slices.keys)->title = "bucket";

    for (uint32_t cell = 0; cell < breakdown->slices.cells.count; cell++)
        vec_push(&breakdown->order, cell);
    vec_sort_with(&breakdown->order, by_slice_then_stack, &breakdown->slices.cells);
    return NULL;
}

struct error *breakdown_init(struct breakdown *breakdown, const struct run *run)
{
    *breakdown = (struct breakdown){ 0 };
    TRY(settings_load_built_in(&breakdown->settings));
    TRY(cut_slices(breakdown, run));
    TRY(tally_init(&breakdown->places, run, &breakdown->settings,
                   &(struct tally_options){ .by = PLACE_KEYS }));
    return tally_init(&breakdown->loops, run, &breakdown->settings,
                      &(struct tally_options){ .by = LOOP_KEYS });
}

void breakdown_deinit(struct breakdown *breakdown)
{
    vec_deinit(&breakdown->order);
    tally_deinit(&breakdown->loops);
    tally_deinit(&breakdown->places);
    tally_deinit(&breakdown->slices);
    settings_deinit(&breakdown->settings);
}
