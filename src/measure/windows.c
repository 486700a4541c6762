#include "measure/windows.h"

#include <sys/syscall.h>

#include "base/clock.h"
#include "base/progress.h"
#include "measure/worklist.h"
#include "simulate/count_writer.h"
#include "simulate/supervise/window.h"
#include "snapshot/trial.h"
#include "target/tracee.h"

#define MODELS "cache,branch,tlb,locality"
#define SHORTEST_WINDOW (150 * NS_PER_MS)
#define LONGEST_WINDOW (800 * NS_PER_MS)
#define MOST_STRETCH 8.0
#define LEAST_TIME_SHARE 0.25
#define LEAST_LOOP_SHARE 0.02

// A loop that has gone round this often in a window needs none of its own.
#define ENOUGH_ITERATIONS 2000

// For setting up, and for writing the counts.
#define OVERHEAD (30 * NS_PER_MS)

struct windows {
    struct run_writer *writer;
    struct catalog *catalog;
    const struct run *run;
    const struct string_vec *functions;
    uint64_t deadline;
    struct models_plan plan;
    struct count_writer *count_writer; // NULL until there are counts
    struct progress progress;
    uint64_t shown_time; // up to which the progress has been added

    // Of the present window.
    const struct snapshot *snapshot;
    struct trial *trial;
    bool is_filled;
};

// The last, if an exec made several.
static uint32_t thread_in_run(const struct run *run, pid_t pid, pid_t tid)
{
    uint32_t id = 0;
    run_foreach (thread, &run->threads) {
        if (thread->tid == (uint32_t)tid &&
            run->processes.items[thread->process].pid == (uint32_t)pid)
            id = run_id(&run->threads, thread);
    }
    return id;
}

// The trial may have run on into a phase that takes more memory than the snapshot had.
static bool fits_last_level(const struct windows *windows)
{
    uint64_t own_kib = 0, mapped_kib = 0;
    if (!procfs_status_field(trial_pid(windows->trial), 0, "RssAnon", 10, &own_kib) ||
        !procfs_status_field(trial_pid(windows->trial), 0, "RssFile", 10, &mapped_kib))
        return false;
    struct level_shape shape = windows->plan.config.caches[CACHE_LL];
    uint64_t lines = (uint64_t)shape.sets * shape.ways;
    uint64_t bytes = MAX(windows->snapshot->resident_bytes, (own_kib + mapped_kib) * KIB);
    return bytes < (lines << shape.line_shift);
}

static size_t position_of(const struct trial *trial, pid_t tid)
{
    size_t position = 0;
    while (trial_tids(trial)->items[position] != tid)
        position++;
    return position;
}

// A thread that only the trial started is none of the run's.
static void on_results(void *context, const struct sim_results *results)
{
    struct windows *windows = context;
    const struct snapshot *snapshot = windows->snapshot;
    pid_t tid = trial_original_tid(windows->trial, position_of(windows->trial, results->tid));
    struct count_writer_window window = { thread_in_run(windows->run, snapshot->origin, tid),
                                          .fits_last_level = fits_last_level(windows),
                                          .is_filled = windows->is_filled };
    if (!windows->count_writer)
        windows->count_writer =
            count_writer_create(windows->writer, windows->catalog, &windows->plan, 0);
    count_writer_add_window(windows->count_writer, results, &window);
}

// The window ends there, and what it counted so far still holds.
static void on_trouble(void *context UNUSED, struct error *error)
{
    error_destroy(error);
}

static enum sim_answer on_call(void *context, pid_t tid, struct user_regs_struct *regs)
{
    struct windows *windows = context;
    static const enum sim_answer answers[] = {
        [TRIAL_CALL_BLOCKS] = SIM_HOLD,         [TRIAL_CALL_IS_SAFE] = SIM_MAKE_CALL,
        [TRIAL_CALL_IS_DONE] = SIM_SKIP_CALL,   [TRIAL_CALL_WAKES] = SIM_SKIP_AND_WAKE,
        [TRIAL_CALL_EXITS] = SIM_HOLD_AND_WAKE,
    };
    bool is_clone = regs->rax == SYS_clone;
    regs->rip += SYSCALL_INSTRUCTION_SIZE; // as on entry to the call
    enum trial_call_fate fate =
        trial_stand_in_for_thread(windows->trial, position_of(windows->trial, tid), regs);
    regs->rip -= SYSCALL_INSTRUCTION_SIZE;
    return is_clone && fate == TRIAL_CALL_WAKES ? SIM_SKIP_AND_ADOPT : answers[fate];
}

static uint64_t time_left(const struct windows *windows)
{
    uint64_t now = clock_now() + OVERHEAD;
    return now < windows->deadline ? windows->deadline - now : 0;
}

static void show_progress(struct windows *windows)
{
    uint64_t now = MIN(clock_now(), windows->deadline);
    progress_add(&windows->progress, now - MIN(now, windows->shown_time));
    windows->shown_time = now;
}

// It begins when a thread comes to `start`, unless that is 0 or takes longer than `patience`.
// It may use `share` of the time that is left.
static struct error *open_window(struct windows *windows, const struct snapshot *snapshot,
                                 uint64_t start, uint64_t patience, double share)
{
    AUTO_PTR(trial_destroy) struct trial *trial = NULL;
    TRY(trial_create(snapshot, &trial));
    if (trial_changed_code(trial))
        return error_new("%s has been overwritten", trial_changed_code(trial));
    if (start && !trial_run_to(trial, start, clock_now() + MIN(patience, time_left(windows) / 2)))
        return NULL;
    uint64_t length = MAX((uint64_t)(share * (double)time_left(windows)), SHORTEST_WINDOW);
    length = MIN(MIN(length, LONGEST_WINDOW), time_left(windows));
    double stretch = MIN(MOST_STRETCH, share * (double)time_left(windows) / (double)(length + 1));
    windows->snapshot = snapshot;
    windows->trial = trial;
    struct sim_window window = {
        .plan = &windows->plan,
        .spaces = snapshot->spaces,
        .client = { on_results, on_trouble, .context = windows, .answer = on_call },
        .fill_time = 7 * length / 10,
        .warm_time = length / 10,
        .count_time = 2 * length / 10,
        .stretch = stretch,
        .is_filled = &windows->is_filled,
    };
    trial_unpin(trial);
    struct error *error = sim_window_run(&window, trial_pid(trial), trial_tids(trial));
    show_progress(windows);
    return error;
}

static uint64_t live_address(const struct run *run, const struct worklist_item *item)
{
    const struct run_loop *loop = &run->loops.items[item->loop];
    uint32_t module = run->functions.items[loop->function].module;
    return snapshot_live_address(item->snapshot, run->modules.items[module].path, loop->address);
}

static bool needs_window(const struct windows *windows, const struct worklist_item *item)
{
    const struct run *run = windows->run;
    if (!item->snapshot || !live_address(run, item))
        return false;
    uint64_t iterations = 0;
    run_foreach (frame, &run->frames) {
        if (windows->count_writer && frame->loop == item->loop)
            iterations +=
                count_writer_iterations_at(windows->count_writer, run_id(&run->frames, frame));
    }
    return iterations < ENOUGH_ITERATIONS;
}

static bool is_hot(const struct windows *windows, const struct worklist_item *item)
{
    return windows->functions->count || item->share >= LEAST_LOOP_SHARE;
}

// A window often covers several loops, so each may take more than its share.
static double share_for(const struct windows *windows, const struct worklist *worklist,
                        const struct worklist_item *item)
{
    double remaining = 0;
    for (const struct worklist_item *later = item; later <= vec_last(worklist); later++)
        remaining += is_hot(windows, later) && needs_window(windows, later) ? later->share : 0;
    return MAX(item->share / remaining, LEAST_TIME_SHARE);
}

static struct error *visit_loops(struct windows *windows, const struct snapshot_list *snapshots)
{
    AUTO_VEC struct worklist worklist = { 0 };
    TRY(worklist_make(windows->run, snapshots, windows->functions, &worklist));
    vec_foreach (item, &worklist) {
        if (time_left(windows) < SHORTEST_WINDOW || !is_hot(windows, item))
            break;
        if (!needs_window(windows, item))
            continue;
        uint64_t start = live_address(windows->run, item);
        TRY(open_window(windows, item->snapshot, start,
                        (uint64_t)MOST_STRETCH * (item->wait + SHORTEST_WINDOW),
                        share_for(windows, &worklist, item)));
    }
    return NULL;
}

// For a program whose time is in no innermost loop.
static struct error *visit_snapshots(struct windows *windows, const struct snapshot_list *snapshots)
{
    vec_foreach (snapshot, snapshots) {
        double share = 1 / (double)(vec_last(snapshots) - snapshot + 1);
        if (time_left(windows) >= SHORTEST_WINDOW)
            TRY(open_window(windows, *snapshot, 0, 0, share));
    }
    return NULL;
}

static struct error *open_windows(struct windows *windows, const struct snapshot_list *snapshots)
{
    TRY(models_plan_init(&(struct models_options){ .models = MODELS }, &windows->plan));
    windows->plan.is_windowed = true;
    TRY(visit_loops(windows, snapshots));
    return windows->count_writer ? NULL : visit_snapshots(windows, snapshots);
}

void windows_run(struct run_writer *writer, struct catalog *catalog, const struct run *run,
                 const struct snapshot_list *snapshots, const struct string_vec *functions,
                 uint64_t deadline)
{
    struct windows windows = {
        writer, catalog, run, functions, deadline, .shown_time = clock_now()
    };
    if (!snapshots->count || time_left(&windows) < SHORTEST_WINDOW)
        return;
    windows.progress = progress_begin("Simulating loops", deadline - windows.shown_time);
    AUTO_PTR(error_destroy) struct error *error = open_windows(&windows, snapshots);
    progress_end(&windows.progress);
    if (error)
        run_writer_note(writer, "Loops were not simulated: %s.", error->message);
    if (windows.count_writer)
        count_writer_destroy(windows.count_writer);
}
