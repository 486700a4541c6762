// The ring buffer through which the kernel hands over a perf event's records.
//
//     ring_look(&ring);
//     while (ring_peek(&ring, &bytes)) {
//         use(bytes);
//         ring_advance(&ring);
//     }
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

struct ring {
    struct perf_event_mmap_page *control; // NULL until mapped
    const uint8_t *data;
    size_t size;   // of `data`: a power of two
    uint64_t head; // how far the kernel had written at the last look
    uint64_t tail; // how far we have read
    size_t peeked_size;
    VEC(uint8_t) joined; // a record that wraps round the end, in one piece
};

// `size` is a power of two, and a page at least. Fails with EPERM past the locked-memory limit.
MUST_CHECK struct error *ring_map(struct ring *ring, int fd, size_t size);
void ring_deinit(struct ring *ring);

// Takes in the records that the kernel has written by now.
void ring_look(struct ring *ring);

// The oldest record, header and all, valid until ring_advance. False if there is none.
bool ring_peek(struct ring *ring, struct cursor *record);

// The same, but no more than its first `most` bytes are touched.
bool ring_peek_start(struct ring *ring, size_t most, struct cursor *record);

// Gives the space of the record just peeked at back to the kernel.
void ring_advance(struct ring *ring);
