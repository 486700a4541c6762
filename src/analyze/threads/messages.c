#include "analyze/threads/messages.h"

// At a microsecond or two each, this many a second take about 1% of a rank's time.
#define FLOOD_RATE 5000

static int by_count(const void *left, const void *right)
{
    const struct traffic *a = left;
    const struct traffic *b = right;
    return COMPARE(b->count, a->count) ?: strcmp(a->call, b->call);
}

void traffic_of(const struct run *run, struct traffic_vec *calls)
{
    AUTO(id_map_deinit) struct id_map positions = { 0 };
    run_foreach (message, &run->messages) {
        uint32_t position = id_map_position(&positions, (uintptr_t)message->call);
        if (position == calls->count)
            vec_push(calls, (struct traffic){ .call = message->call });
        struct traffic *traffic = &calls->items[position];
        double count = (double)MAX(message->count, 0);
        traffic->count += count;
        traffic->bytes += (double)MAX(message->bytes, 0);
        traffic->short_count += message->size_limit <= SHORT_MESSAGE ? count : 0;
    }
    vec_sort(calls, by_count);
}

bool traffic_is_flood(const struct traffic *traffic, double elapsed)
{
    return traffic->short_count > traffic->count / 2 && traffic->short_count > FLOOD_RATE * elapsed;
}
