// The one stream of records, in order of time, that several rings make together.
// A zeroed stream is empty and ready to use.
#pragma once

#include <poll.h>

#include "record/perf/record.h"
#include "record/perf/ring.h"

struct stream_source {
    int fd;
    const struct perf_event_attr *attr; // gives the layout of all that is written to the ring
    struct ring ring;
    struct perf_record next; // while draining: the oldest record in the ring
};

struct stream {
    VEC(struct stream_source) sources;
    VEC(struct stream_source *) due;
    VEC(struct pollfd) polled;
};

struct stream_reader {
    // Of a sample it is shown only whose it is, when and where. One that it turns down is not read
    // any further.
    bool (*admits)(void *context, const struct perf_record *record);
    // The record is valid only during the call.
    void (*handle)(void *context, const struct perf_record *record);
    void *context;
};

// Leaves the stream empty.
void stream_deinit(struct stream *stream);

// Maps a ring of `size` bytes for an event. Takes over `fd`, also on failure, and borrows `attr`.
MUST_CHECK struct error *stream_add(struct stream *stream, int fd,
                                    const struct perf_event_attr *attr, size_t size);

// Waits until a ring is filling up, `other_fd` is readable, or `timeout` nanoseconds have passed.
// Returns whether `other_fd` is readable.
bool stream_wait(struct stream *stream, int other_fd, uint64_t timeout);

// Hands over the records written up to now, oldest first.
void stream_drain(struct stream *stream, const struct stream_reader *reader);
