#include "record/feed.h"

#include <pthread.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/vec.h"
#include "markers/marks.h"
#include "record/frame_memory.h"

// Some 80,000 ordinary samples: over a minute of one thread at the default rate.
#define QUEUE_LIMIT (48 * MIB)

// A source that can wait hands over its samples in batches of this size.
#define PATIENT_BATCH (2 * MIB)

struct message {
    enum {
        MESSAGE_SAMPLE,
        MESSAGE_TASK,
        MESSAGE_FILE,
        MESSAGE_CLOCK_TIME,
        MESSAGE_NOTE,
        MESSAGE_EVENT,
    } kind;
    void *body;
};

// It holds only the frames before the shared ones.
struct queued_sample {
    struct raw_sample sample;
    size_t shared; // outermost frames that are those of the thread's last deep stack
    bool is_incomplete;
    struct raw_frame *callers; // that completed it; owned
    size_t caller_count;
};

struct queued_event {
    const struct sample_event *event;
    struct sample_event now;
};

struct batch {
    VEC(struct message) messages;
    struct arena arena;
    size_t sample_bytes;
    uint64_t lost;
    uint64_t throttled;
};

struct feed {
    pthread_mutex_t lock;
    pthread_cond_t due; // the feed is closed, or its source waits
    pthread_cond_t taken;
    pthread_cond_t completed;
    bool is_closed;
    bool is_awaited;
    struct batch batch;
    feed_listener *listener;
    void *listener_context;
    struct marks *marks;           // may be NULL
    struct frame_memory posted;    // the sampler's alone
    struct frame_memory delivered; // the recorder's alone
    VEC(struct raw_frame) joined;  // likewise
};

static void batch_deinit(struct batch *batch)
{
    vec_foreach (message, &batch->messages) {
        if (message->kind == MESSAGE_SAMPLE)
            free(((struct queued_sample *)message->body)->callers);
    }
    vec_deinit(&batch->messages);
    arena_deinit(&batch->arena);
}

struct feed *feed_create(void)
{
    struct feed *feed = new_object(struct feed);
    pthread_mutex_init(&feed->lock, NULL);
    pthread_cond_init(&feed->due, NULL);
    pthread_cond_init(&feed->taken, NULL);
    pthread_cond_init(&feed->completed, NULL);
    return feed;
}

void feed_destroy(struct feed *feed)
{
    batch_deinit(&feed->batch);
    frame_memory_deinit(&feed->posted);
    frame_memory_deinit(&feed->delivered);
    vec_deinit(&feed->joined);
    pthread_cond_destroy(&feed->due);
    pthread_cond_destroy(&feed->taken);
    pthread_cond_destroy(&feed->completed);
    pthread_mutex_destroy(&feed->lock);
    free(feed);
}

// Gives NULL if there is no room.
static struct queued_sample *add_sample(struct batch *batch, struct queued_sample queued)
{
    size_t frame_bytes = (queued.sample.depth - queued.shared) * sizeof *queued.sample.frames;
    if (batch->sample_bytes + frame_bytes > QUEUE_LIMIT) {
        batch->lost++;
        return NULL;
    }
    batch->sample_bytes += sizeof queued + frame_bytes;
    queued.sample.frames = arena_copy(&batch->arena, queued.sample.frames, frame_bytes);
    void *copy = arena_copy(&batch->arena, &queued, sizeof queued);
    vec_push(&batch->messages, (struct message){ MESSAGE_SAMPLE, copy });
    return copy;
}

void feed_listen(struct feed *feed, feed_listener *listener, void *context)
{
    feed->listener = listener;
    feed->listener_context = context;
}

void feed_use_marks(struct feed *feed, struct marks *marks)
{
    feed->marks = marks;
}

static struct queued_sample *post_sample(struct feed *feed, const struct raw_sample *sample,
                                         bool is_incomplete)
{
    if (feed->listener)
        feed->listener(feed->listener_context, sample);
    bool is_deep = sample->depth >= FEED_DEEP_STACK;
    size_t shared = is_deep ? frame_memory_count_shared(&feed->posted, sample) : 0;
    struct queued_sample queued = { *sample, shared, .is_incomplete = is_incomplete };
    if (feed->marks)
        queued.sample.mark = marks_at(feed->marks, sample->tid, sample->time);
    pthread_mutex_lock(&feed->lock);
    struct queued_sample *copy = add_sample(&feed->batch, queued);
    pthread_mutex_unlock(&feed->lock);
    if (is_deep && copy)
        frame_memory_update(&feed->posted, sample, shared);
    return copy;
}

void feed_sample(struct feed *feed, const struct raw_sample *sample)
{
    post_sample(feed, sample, false);
}

struct queued_sample *feed_incomplete_sample(struct feed *feed, const struct raw_sample *sample)
{
    return post_sample(feed, sample, true);
}

void feed_complete(struct feed *feed, struct queued_sample *queued, const struct raw_frame *frames,
                   size_t count)
{
    struct raw_frame *callers = count ? xmemdup(frames, count * sizeof *frames) : NULL;
    pthread_mutex_lock(&feed->lock);
    queued->callers = callers;
    queued->caller_count = count;
    queued->is_incomplete = false;
    pthread_cond_signal(&feed->completed);
    pthread_mutex_unlock(&feed->lock);
}

void feed_await_room(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    while (feed->batch.sample_bytes > PATIENT_BATCH) {
        feed->is_awaited = true;
        pthread_cond_signal(&feed->due);
        pthread_cond_wait(&feed->taken, &feed->lock);
    }
    pthread_mutex_unlock(&feed->lock);
}

void feed_task(struct feed *feed, const struct task_event *event)
{
    if (event->change == TASK_ENDED)
        frame_memory_forget(&feed->posted, event->tid);
    if (feed->marks && (event->change == TASK_ENDED || event->change == TASK_EXECUTED))
        marks_forget(feed->marks, event->tid, event->time);
    pthread_mutex_lock(&feed->lock);
    struct task_event *copy = arena_copy(&feed->batch.arena, event, sizeof *event);
    copy->name = arena_strdup(&feed->batch.arena, event->name);
    copy->command = arena_strdup(&feed->batch.arena, event->command);
    vec_push(&feed->batch.messages, (struct message){ MESSAGE_TASK, copy });
    pthread_mutex_unlock(&feed->lock);
}

static void post_file(void *context, const struct file_event *event)
{
    struct feed *feed = context;
    pthread_mutex_lock(&feed->lock);
    void *copy = arena_copy(&feed->batch.arena, event, sizeof *event);
    vec_push(&feed->batch.messages, (struct message){ MESSAGE_FILE, copy });
    pthread_mutex_unlock(&feed->lock);
}

void feed_clock_time(struct feed *feed, const struct clock_time *time)
{
    struct clock_time marked = *time;
    if (feed->marks)
        marked.mark = marks_since_last(feed->marks, time->tid, time->time);
    pthread_mutex_lock(&feed->lock);
    void *copy = arena_copy(&feed->batch.arena, &marked, sizeof marked);
    vec_push(&feed->batch.messages, (struct message){ MESSAGE_CLOCK_TIME, copy });
    pthread_mutex_unlock(&feed->lock);
}

void feed_event(struct feed *feed, const struct sample_event *event)
{
    struct queued_event queued = { event, *event };
    pthread_mutex_lock(&feed->lock);
    void *copy = arena_copy(&feed->batch.arena, &queued, sizeof queued);
    vec_push(&feed->batch.messages, (struct message){ MESSAGE_EVENT, copy });
    pthread_mutex_unlock(&feed->lock);
}

void feed_loss(struct feed *feed, uint64_t lost, uint64_t throttled)
{
    pthread_mutex_lock(&feed->lock);
    feed->batch.lost += lost;
    feed->batch.throttled += throttled;
    pthread_mutex_unlock(&feed->lock);
}

void feed_note(struct feed *feed, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    pthread_mutex_lock(&feed->lock);
    char *copy = arena_strdup(&feed->batch.arena, text);
    vec_push(&feed->batch.messages, (struct message){ MESSAGE_NOTE, copy });
    pthread_mutex_unlock(&feed->lock);
}

void feed_close(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->is_closed = true;
    pthread_cond_signal(&feed->due);
    pthread_mutex_unlock(&feed->lock);
}

// Returns whether more may follow.
static bool take_batch(struct feed *feed, uint64_t deadline, struct batch *batch)
{
    struct timespec until = ns_to_timespec(deadline);
    pthread_mutex_lock(&feed->lock);
    if (!feed->is_closed && !feed->is_awaited)
        pthread_cond_clockwait(&feed->due, &feed->lock, CLOCK_MONOTONIC, &until);
    feed->is_awaited = false;
    pthread_cond_signal(&feed->taken);
    *batch = feed->batch;
    feed->batch = (struct batch){ 0 };
    bool is_open = !feed->is_closed;
    pthread_mutex_unlock(&feed->lock);
    return is_open;
}

static void add_callers(struct feed *feed, const struct queued_sample *queued,
                        struct raw_sample *sample)
{
    vec_resize(&feed->joined, sample->depth + queued->caller_count);
    struct raw_frame *frames = feed->joined.items;
    memcpy(frames, sample->frames, sample->depth * sizeof *frames);
    memcpy(frames + sample->depth, queued->callers, queued->caller_count * sizeof *frames);
    sample->frames = frames;
    sample->depth = feed->joined.count;
    sample->is_truncated = false;
}

static struct raw_sample restore_sample(struct feed *feed, const struct queued_sample *queued)
{
    struct raw_sample sample = queued->sample;
    if (sample.depth >= FEED_DEEP_STACK)
        sample.frames = frame_memory_update(&feed->delivered, &sample, queued->shared);
    if (!sample.is_truncated)
        return sample;
    pthread_mutex_lock(&feed->lock);
    while (queued->is_incomplete)
        pthread_cond_wait(&feed->completed, &feed->lock);
    pthread_mutex_unlock(&feed->lock);
    if (queued->callers)
        add_callers(feed, queued, &sample);
    return sample;
}

static void deliver(struct feed *feed, const struct message *message,
                    const struct feed_handlers *handlers, void *context)
{
    switch (message->kind) {
    case MESSAGE_SAMPLE: {
        struct raw_sample sample = restore_sample(feed, message->body);
        handlers->sample(context, &sample);
        break;
    }
    case MESSAGE_TASK: {
        const struct task_event *event = message->body;
        if (event->change == TASK_ENDED)
            frame_memory_forget(&feed->delivered, event->tid);
        handlers->task(context, event);
        break;
    }
    case MESSAGE_FILE:
        handlers->file(context, message->body);
        break;
    case MESSAGE_CLOCK_TIME:
        handlers->clock_time(context, message->body);
        break;
    case MESSAGE_NOTE:
        handlers->note(context, message->body);
        break;
    case MESSAGE_EVENT: {
        const struct queued_event *queued = message->body;
        handlers->event(context, queued->event, &queued->now);
        break;
    }
    }
}

bool feed_deliver(struct feed *feed, uint64_t deadline, const struct feed_handlers *handlers,
                  void *context)
{
    AUTO(batch_deinit) struct batch batch = { 0 };
    bool is_open = take_batch(feed, deadline, &batch);
    vec_foreach (message, &batch.messages)
        deliver(feed, message, handlers, context);
    if (batch.lost || batch.throttled)
        handlers->loss(context, batch.lost, batch.throttled);
    return is_open;
}

static void post_note(void *feed, const char *text)
{
    feed_note(feed, "%s", text);
}

void feed_follow_spaces(struct feed *feed, struct spaces *spaces)
{
    spaces_report_to(spaces, (struct spaces_listener){ post_file, post_note, feed });
}
