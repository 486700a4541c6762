// The queue from a sampler to the recorder.
//
// A sampler must never wait, or it loses samples; naming code and writing the run file can take
// seconds. So the sampler's thread only unwinds, and posts what it saw here, in order of time.
// Posting copies its arguments and never blocks. When the queue is full, samples count as lost.
#pragma once

#include <sys/types.h>

#include "base/macros.h"
#include "catalog/maps/spaces.h"
#include "record/event.h"
#include "run/states.h"
#include "x86/regs.h"

struct feed;
struct marks;
struct queued_sample;

// The pid and tid of a sample whose thread has no id that payoff can see.
#define FEED_NAMELESS_ID (-1)

// From this many frames on, what a stack shares with its thread's last is not handled again.
#define FEED_DEEP_STACK 128

// Time off the CPU, which ends at its sample's `time`.
struct sample_wait {
    uint64_t duration; // 0 if the sample is no wait
    enum thread_state state;
    unsigned allowed_cpus; // STATE_RUNNABLE: how many the thread may use; 0 if unknown
};

struct raw_sample {
    uint64_t time;
    uint64_t cpu_time; // the nanoseconds that the sample stands for
    pid_t pid;
    pid_t tid;
    int cpu;           // -1 if unknown
    bool is_in_kernel; // the thread was running in the kernel
    bool is_truncated; // the frames do not reach the root
    bool has_regs;
    struct x86_regs regs; // of the innermost user frame, with its live address in `ip`
    size_t depth;
    const struct raw_frame *frames; // innermost first; any kernel frames precede the user's

    // All 0 for the timer. With an event, `cpu_time` is 0 and `count` is what the sample stands
    // for.
    const struct sample_event *event; // it must last until the feed is empty
    uint64_t count;
    enum sample_skid skid;
    struct sample_access access;

    uint32_t mark; // of the regions that the thread was in; the feed fills it in

    bool has_syscall; // the sampler knows which call the thread was in
    uint32_t syscall;
    struct sample_wait wait; // with one, `cpu_time` is 0
};

enum task_change {
    TASK_BEGAN,    // first seen: a new process if tid == pid, or else a new thread
    TASK_EXECUTED, // the process now runs another program
    TASK_RENAMED,
    TASK_ENDED,
};

struct task_event {
    enum task_change change;
    uint64_t time;
    pid_t pid;
    pid_t tid;
    pid_t parent_pid;    // TASK_BEGAN: the process that made it, or 0 if unknown
    pid_t parent_tid;    // TASK_BEGAN: the thread that made it, or 0 if unknown
    const char *name;    // the kernel's name for the thread; NULL to inherit the parent's
    const char *command; // the process's arguments, joined by spaces; NULL if unknown
};

// CPU time that the kernel's clocks show and no sample stands for.
struct clock_time {
    uint64_t time;
    uint64_t cpu_time;
    pid_t pid;
    pid_t tid;         // a thread that has ended is still found, until its id is used again
    bool is_in_kernel; // otherwise it is not known what the thread was doing
    bool is_idle;      // then it is no thread's, and the ids are 0
    int cpu;           // that was idle
    uint32_t mark;     // as in a sample
};

// The sampler's side.

// Has samples looked up in these marks as they are posted, while they are still recent.
void feed_use_marks(struct feed *feed, struct marks *marks);

// Posts what `spaces` reports from now on.
void feed_follow_spaces(struct feed *feed, struct spaces *spaces);

void feed_sample(struct feed *feed, const struct raw_sample *sample);

// Posts a truncated sample whose outer frames may yet be learned. The recorder waits for
// feed_complete(), which must follow soon, and gives them innermost first, or gives none.
// NULL if the sample was lost.
struct queued_sample *feed_incomplete_sample(struct feed *feed, const struct raw_sample *sample);
void feed_complete(struct feed *feed, struct queued_sample *queued, const struct raw_frame *frames,
                   size_t count);

void feed_task(struct feed *feed, const struct task_event *event);
void feed_clock_time(struct feed *feed, const struct clock_time *time);

// For a source that can wait, such as a file: returns once the next sample is sure to have room.
// The recorder must be running.
void feed_await_room(struct feed *feed);

// Gives an event its metric, even if it has no samples; the order of first mention is that of the
// metrics. Post it once more at the end if its `counted_share` is then known.
void feed_event(struct feed *feed, const struct sample_event *event);

// Adds to the counts of records that were lost, and of times that the kernel throttled sampling.
void feed_loss(struct feed *feed, uint64_t lost, uint64_t throttled);

// A warning for the user, in whole sentences. The same words are kept only once.
void feed_note(struct feed *feed, const char *format, ...) PRINTF_LIKE(2);

// Has each sample shown to `listener`, which may be NULL, as it is posted.
typedef void feed_listener(void *context, const struct raw_sample *sample);
void feed_listen(struct feed *feed, feed_listener *listener, void *context);

// The recorder's side.

struct feed_handlers {
    void (*sample)(void *context, const struct raw_sample *sample);
    void (*task)(void *context, const struct task_event *event);
    void (*clock_time)(void *context, const struct clock_time *time);
    void (*loss)(void *context, uint64_t lost, uint64_t throttled);
    void (*note)(void *context, const char *text);
    void (*event)(void *context, const struct sample_event *event, const struct sample_event *now);
    void (*file)(void *context, const struct file_event *event);
};

struct feed *feed_create(void);
void feed_destroy(struct feed *feed);

// Says that nothing more will be posted.
void feed_close(struct feed *feed);

// Waits until `deadline` or until the feed is closed, then hands over all that was posted.
// Returns false once a closed feed is empty.
bool feed_deliver(struct feed *feed, uint64_t deadline, const struct feed_handlers *handlers,
                  void *context);
