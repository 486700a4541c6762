#include "import/perf/sorter.h"

// A small compressed file can unpack to any size. Past this, order gives way to memory.
#define MOST_COPIED_BYTES (1024 * MIB)

static int by_time(const void *left, const void *right)
{
    const struct sorted_record *a = left;
    const struct sorted_record *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->arrival, b->arrival);
}

static size_t footprint(const struct sorted_record *held)
{
    return held->size + sizeof *held;
}

static void hand_over(struct sorter *sorter, const struct sorted_record *held)
{
    struct perf_record record;
    if (perf_record_parse(cursor_over(held->bytes, held->size), &held->event->attr, &record))
        sorter->handle(sorter->context, held->event, &record);
    if (held->is_copy) {
        sorter->copied_bytes -= footprint(held);
        free((void *)held->bytes);
    }
}

static void release_until(struct sorter *sorter, uint64_t time)
{
    vec_sort(&sorter->waiting, by_time);
    size_t kept = 0;
    vec_foreach (held, &sorter->waiting) {
        if (held->time <= time)
            hand_over(sorter, held);
        else
            sorter->waiting.items[kept++] = *held;
    }
    sorter->waiting.count = kept;
}

void sorter_add(struct sorter *sorter, struct recorded_event *event, struct cursor record,
                uint64_t time, bool is_fleeting)
{
    struct sorted_record held = {
        .time = time,
        .arrival = sorter->arrivals++,
        .event = event,
        .bytes = is_fleeting ? xmemdup(record.base, record.size) : record.base,
        .size = (uint16_t)record.size,
        .is_copy = is_fleeting,
    };
    vec_push(&sorter->waiting, held);
    sorter->latest = MAX(sorter->latest, time);
    sorter->copied_bytes += is_fleeting ? footprint(&held) : 0;
    if (sorter->copied_bytes > MOST_COPIED_BYTES)
        release_until(sorter, UINT64_MAX);
}

void sorter_end_round(struct sorter *sorter)
{
    release_until(sorter, sorter->latest_of_last_round);
    sorter->latest_of_last_round = sorter->latest;
}

void sorter_finish(struct sorter *sorter)
{
    release_until(sorter, UINT64_MAX);
    vec_deinit(&sorter->waiting);
}
