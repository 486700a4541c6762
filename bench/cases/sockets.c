// Counters that fit the cache lie on a page each, between buffers. Fix: move the buffers out.
#include "case.h"

#include <stdint.h>

enum {
    CONNECTIONS = 6000,
    BUFFER_SIZE = 16384,
    EVENTS = 16384
};

struct connection {
    uint64_t received, last_active;
    char peer[40];
#ifdef FIXED
    char *buffer;
#else
    char buffer[BUFFER_SIZE + 8];
#endif
};

struct event {
    uint16_t connection, size;
};

SEPARATE static void note_events(struct connection *pool, const struct event *events, uint64_t now)
{
    for (int i = 0; i < EVENTS; i++) {
        struct connection *connection = &pool[events[i].connection];
        connection->received += events[i].size;
        connection->last_active = now;
    }
}

int main(void)
{
    struct connection *pool = pages(CONNECTIONS * sizeof *pool);
#ifdef FIXED
    for (int i = 0; i < CONNECTIONS; i++)
        pool[i].buffer = pages(BUFFER_SIZE);
#endif
    struct event *events = pages(EVENTS * sizeof *events);
    uint32_t seed = 3;
    for (int i = 0; i < EVENTS; i++) {
        seed = seed * 1664525 + 1013904223;
        events[i] = (struct event){ (seed >> 8) % CONNECTIONS, 40 + (seed >> 22) };
    }
    for (uint64_t tick = 0; tick < 10000; tick++)
        note_events(pool, events, tick);
    printf("%lu\n", pool[events[9].connection].received);
}
