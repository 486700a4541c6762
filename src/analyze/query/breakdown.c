#include "analyze/query/breakdown.h"

#include <inttypes.h>

#include "analyze/threads/slices.h"
#include "base/clock.h"

#define MOST_BUCKETS 250
#define LEAST_BUCKET_MICROSECONDS 1000
#define LONGEST_MICROSECONDS (INT64_MAX / 2) // that a damaged file may claim

#define SLICE_KEYS "rank,process,pid,thread,cpu,state,region"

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

// Adds to a formula how much later than the first each rank of a job began, and gives the most.
static int64_t line_up_ranks(const struct run *run, struct strbuf *formula)
{
    int64_t first_start = slices_of(run, 1, 1).first_start;
    int64_t most = 0;
    AUTO(strbuf_deinit) struct strbuf cases = { 0 };
    run_foreach (recording, &run->recordings) {
        if (!recording->ranks || recording->started <= 0)
            continue;
        int64_t delay = (recording->started - first_start) / (int64_t)NS_PER_US;
        strbuf_printf(&cases, " when %" PRId64 " then %" PRId64, recording->rank, delay);
        most = MAX(most, delay);
    }
    if (most)
        strbuf_printf(formula, " + case rank%s else 0 end", strbuf_text(&cases));
    return most;
}

static struct error *cut_slices(struct breakdown *breakdown, const struct run *run)
{
    int64_t latest = -1;
    TRY(run_scan_samples(run, note_time, &latest));

    // In whole microseconds, lest rounding put a sample on the wrong side of an edge.
    AUTO(strbuf_deinit) struct strbuf when = { 0 };
    strbuf_puts(&when, "cast(round(t * 1e6) as integer)");
    if (latest >= 0)
        latest = MIN(latest, LONGEST_MICROSECONDS) + line_up_ranks(run, &when);
    breakdown->bucket_microseconds = choose_bucket(latest);
    breakdown->bucket_count = latest < 0 ? 0 : latest / breakdown->bucket_microseconds + 1;

    AUTO_FREE char *keys = xasprintf(SLICE_KEYS ",(%s) / %" PRId64, strbuf_text(&when),
                                     breakdown->bucket_microseconds);
    struct tally_options options = { keys, .keeps_stacks = true };
    TRY(tally_init(&breakdown->slices, run, &breakdown->settings, &options));
    vec_last(&breakdown->slices.keys)->title = "bucket";

    return NULL;
}

static void order_cells(struct breakdown *breakdown, const struct run *run)
{
    struct cell_map *cells = &breakdown->slices.cells;
    stack_order_init(&breakdown->stacks, run);
    for (uint32_t cell = 0; cell < cells->count; cell++) {
        cells->items[cell].key.stack = breakdown->stacks.numbers[cells->items[cell].key.stack];
        vec_push(&breakdown->order, cell);
    }
    vec_sort_with(&breakdown->order, by_slice_then_stack, cells);
}

struct error *breakdown_init(struct breakdown *breakdown, const struct run *run)
{
    *breakdown = (struct breakdown){ 0 };
    TRY(settings_load_built_in(&breakdown->settings));
    TRY(cut_slices(breakdown, run));
    order_cells(breakdown, run);
    return NULL;
}

void breakdown_deinit(struct breakdown *breakdown)
{
    vec_deinit(&breakdown->order);
    stack_order_deinit(&breakdown->stacks);
    tally_deinit(&breakdown->slices);
    settings_deinit(&breakdown->settings);
}
