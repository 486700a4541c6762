#include "analyze/data/busy_lines.h"

#include "base/clock.h"
#include "base/text.h"

// A thread counts as running for this many periods after a sample, and as using a line for this
// many after a sample there.
#define RUNNING_PERIODS 3
#define USING_PERIODS 100

#define MOST_REMEMBERED_LINES 100000

struct visit {
    int64_t microseconds;
    int64_t cpu;
    uint32_t thread; // 0 for no visit
};

// The last visit to a line, and the last by any other thread.
struct visits {
    struct visit last;
    struct visit other;
};

MAP_TYPE(visits_map, struct line_key, struct visits);

struct scan {
    const struct run *run;
    uint32_t metric;
    int64_t period;        // in microseconds
    struct visit *threads; // the last sample of each
    struct visits_map visits;
    struct busy_line_map *lines;
};

static bool is_rival(const struct scan *scan, struct visit other, struct visit now)
{
    struct visit running = scan->threads[other.thread];
    return other.thread &&
           llabs(now.microseconds - other.microseconds) <= USING_PERIODS * scan->period &&
           llabs(now.microseconds - running.microseconds) <= RUNNING_PERIODS * scan->period &&
           (now.cpu == RUN_UNKNOWN || now.cpu != running.cpu);
}

static void charge(struct busy_line *line, const struct run_sample *sample)
{
    uint32_t start = (uint32_t)sample->addr % LINE_BYTES;
    struct sharer *sharer =
        sharer_map_get(&line->sharers, (uint64_t)sample->context << 32 | start, NULL);
    sharer->context = sample->context;
    sharer->start = start;
    sharer->time += ns_to_seconds((uint64_t)sample->amount);
    sharer->samples++;
}

static struct error *visit_sample(void *context, const struct run_sample *sample)
{
    struct scan *scan = context;
    const struct run_context *where = &scan->run->contexts.items[sample->context];
    if (sample->metric != scan->metric || sample->is_from_clock || sample->microseconds < 0)
        return NULL;
    struct visit now = { sample->microseconds, sample->cpu, where->thread };
    scan->threads[now.thread] = now;
    if (sample->addr == RUN_UNKNOWN || !where->datum ||
        !text_equal(scan->run->states.items[where->state].name, "user"))
        return NULL;
    if (scan->visits.count == MOST_REMEMBERED_LINES)
        visits_map_deinit(&scan->visits);

    struct line_key key = { scan->run->threads.items[now.thread].process,
                            (uint64_t)sample->addr & -(uint64_t)LINE_BYTES };
    struct visits *visits = visits_map_get(&scan->visits, key, NULL);
    bool is_turn = visits->last.thread != now.thread;
    if (is_turn)
        visits->other = visits->last;
    visits->last = now;
    if (is_rival(scan, visits->other, now)) {
        struct busy_line *line = busy_line_map_get(scan->lines, key, NULL);
        line->turns += is_turn;
        charge(line, sample);
    }
    return NULL;
}

static bool has_threads(const struct run *run)
{
    return run->threads.count > run->processes.count;
}

struct error *busy_lines_find(const struct run *run, struct busy_line_map *lines)
{
    uint32_t metric = run_find_metric(run, "time");
    if (!metric || !has_threads(run))
        return NULL;
    AUTO_FREE struct visit *threads = new_array(struct visit, run->threads.count);
    int64_t period = MIN(run->metrics.items[metric].period, (int64_t)NS_PER_S) / (int64_t)NS_PER_US;
    struct scan scan = { run, metric, MAX(period, 1), threads, .lines = lines };
    struct error *error = run_scan_samples(run, visit_sample, &scan);
    visits_map_deinit(&scan.visits);
    return error;
}

void busy_lines_deinit(struct busy_line_map *lines)
{
    vec_foreach (entry, lines)
        sharer_map_deinit(&entry->value.sharers);
    busy_line_map_deinit(lines);
}
