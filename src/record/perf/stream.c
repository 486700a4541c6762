#include "record/perf/stream.h"

#include "base/clock.h"

void stream_deinit(struct stream *stream)
{
    vec_foreach (source, &stream->sources) {
        ring_deinit(&source->ring);
        close(source->fd);
    }
    vec_deinit(&stream->sources);
    vec_deinit(&stream->due);
    vec_deinit(&stream->polled);
}

struct error *stream_add(struct stream *stream, int fd, const struct perf_event_attr *attr,
                         size_t size)
{
    AUTO_FD int owned = fd;
    struct stream_source source = { .attr = attr };
    TRY(ring_map(&source.ring, fd, size));
    source.fd = take_fd(&owned);
    vec_push(&stream->sources, source);
    return NULL;
}

bool stream_wait(struct stream *stream, int other_fd, uint64_t timeout)
{
    stream->polled.count = 0;
    vec_foreach (source, &stream->sources)
        vec_push(&stream->polled, (struct pollfd){ source->fd, POLLIN, 0 });
    vec_push(&stream->polled, (struct pollfd){ other_fd, POLLIN, 0 });
    struct timespec limit = ns_to_timespec(timeout);
    return ppoll(stream->polled.items, stream->polled.count, &limit, NULL) > 0 &&
           vec_last(&stream->polled)->revents;
}

// The moments just before and just after the rings' heads were read.
struct look {
    uint64_t start;
    uint64_t end;
};

static bool parse_whole(struct stream_source *source)
{
    struct cursor bytes;
    return ring_peek(&source->ring, &bytes) &&
           perf_record_parse(bytes, source->attr, &source->next);
}

// A lost total is no lost sample: its time is still in the event's count.
static bool is_wanted(const struct stream_source *source)
{
    return !source->attr->inherit_stat || source->next.type == PERF_RECORD_READ;
}

// A record from before the look has all its causes in view, whichever rings they are in. A later
// one may not, and waits. None can be from after the look unless a time namespace sets our clock
// apart from the kernel's, and then waiting would not help.
static bool load_due_record(struct stream_source *source, struct look look)
{
    struct cursor head;
    while (ring_peek_start(&source->ring, PERF_SAMPLE_HEAD_SIZE, &head)) {
        bool is_parsed =
            perf_record_parse_sample_head(head, source->attr, &source->next) || parse_whole(source);
        if (is_parsed && is_wanted(source))
            return source->next.time <= look.start || source->next.time > look.end;
        ring_advance(&source->ring);
    }
    return false;
}

static struct stream_source **oldest_due(const struct stream *stream)
{
    struct stream_source **oldest = stream->due.items;
    vec_foreach (source, &stream->due) {
        if ((*source)->next.time < (*oldest)->next.time)
            oldest = source;
    }
    return oldest;
}

static void hand_over(struct stream_source *source, const struct stream_reader *reader)
{
    if (reader->admits(reader->context, &source->next) &&
        (source->next.type != PERF_RECORD_SAMPLE || parse_whole(source)))
        reader->handle(reader->context, &source->next);
    ring_advance(&source->ring);
}

void stream_drain(struct stream *stream, const struct stream_reader *reader)
{
    struct look look = { .start = clock_now() };
    vec_foreach (source, &stream->sources)
        ring_look(&source->ring);
    look.end = clock_now();

    vec_foreach (source, &stream->sources) {
        if (load_due_record(source, look))
            vec_push(&stream->due, source);
    }
    while (stream->due.count) {
        struct stream_source **source = oldest_due(stream);
        hand_over(*source, reader);
        if (!load_due_record(*source, look))
            *source = vec_pop(&stream->due);
    }
}
