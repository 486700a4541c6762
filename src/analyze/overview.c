#include "analyze/overview.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/function_name.h"
#include "analyze/run_kinds.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "run/states.h"

#define FEW_SAMPLES 100
#define MOST_METRICS_NAMED 6
#define WORTH_EXPLAINING 0.1 // seconds

static double seconds(int64_t ns)
{
    return ns == RUN_UNKNOWN ? NAN : (double)ns / (double)NS_PER_S;
}

static bool stack_is_named(const struct run *run, uint32_t stack, const char *name)
{
    return text_equal(run_frame_function(run, run_stack_frame(run, stack))->name, name);
}

// The outermost stack of each, by id. The caller frees it.
static uint32_t *find_roots(const struct run *run)
{
    uint32_t *roots = new_array(uint32_t, run->stacks.count);
    for (uint32_t id = 1; id < run->stacks.count; id++) {
        uint32_t caller = run->stacks.items[id].caller;
        roots[id] = caller ? roots[caller] : id;
    }
    return roots;
}

static void add_totals(const struct run *run, struct overview *overview)
{
    AUTO_FREE uint32_t *roots = find_roots(run);
    uint32_t time = run_find_metric(run, "time");
    int64_t truncated = 0;
    uint32_t last_root = 0;
    bool is_truncated = false;
    run_foreach (total, &run->totals) {
        uint32_t root = roots[run->contexts.items[total->context].stack];
        overview->samples += total->samples;
        if (root != last_root)
            is_truncated = stack_is_named(run, last_root = root, RUN_TRUNCATED);
        truncated += is_truncated ? total->samples : 0;
        if (total->metric != time)
            continue;
        if (!total->samples && stack_is_named(run, root, RUN_IDLE)) {
            overview->idle_time += seconds(total->amount);
            continue;
        }
        overview->time += seconds(total->amount);
        if (!total->samples && stack_is_named(run, root, RUN_KERNEL))
            overview->kernel_time += seconds(total->amount);
        else if (!total->samples && stack_is_named(run, root, RUN_UNSAMPLED))
            overview->unsampled_time += seconds(total->amount);
    }
    overview->truncated_share = (double)truncated / (double)overview->samples;
}

static double longest_wait_for_cpu(const struct run *run)
{
    AUTO_FREE double *by_thread = new_array(double, run->threads.count);
    uint32_t wait_time = run_find_metric(run, RUN_WAIT_TIME);
    double longest = 0;
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        if (total->metric != wait_time || !stack_is_named(run, context->stack, RUN_RUNNABLE))
            continue;
        by_thread[context->thread] += seconds(total->amount);
        longest = fmax(longest, by_thread[context->thread]);
    }
    return longest;
}

static double total_wait(const struct run *run)
{
    uint32_t wait_time = run_find_metric(run, RUN_WAIT_TIME);
    double sum = 0;
    run_foreach (total, &run->totals)
        sum += total->metric == wait_time ? seconds(total->amount) : 0;
    return sum;
}

// A process has a row for each program that it runs, and so has its first thread.
static void count_tasks(const struct run *run, struct overview *overview)
{
    AUTO(id_map_deinit) struct id_map pids = { 0 };
    AUTO(id_map_deinit) struct id_map tids = { 0 };
    run_foreach (process, &run->processes)
        id_map_get(&pids, (uint64_t)process->recording << 32 | process->pid, NULL);
    run_foreach (thread, &run->threads) {
        const struct run_process *process = &run->processes.items[thread->process];
        bool is_first = thread->tid == process->pid;
        overview->thread_count += !is_first;
        if (is_first)
            id_map_get(&tids, (uint64_t)process->recording << 32 | thread->tid, NULL);
    }
    overview->process_count = pids.count;
    overview->thread_count += tids.count;
}

struct overview overview_of(const struct run *run)
{
    struct overview overview = {
        .first = &run->recordings.items[1],
        .file_count = run->recordings.count - 1,
        .queued_time = longest_wait_for_cpu(run),
    };
    run_foreach (recording, &run->recordings) {
        overview.rank_count += recording->ranks > 0;
        if (recording->ranks) // which run side by side
            overview.elapsed = fmax(overview.elapsed, seconds(recording->elapsed));
        else
            overview.elapsed += seconds(recording->elapsed);
        overview.paused_time += fmax(seconds(recording->paused_time), 0);
        overview.is_system_wide |= text_equal(recording->scope, RUN_SCOPE_SYSTEM);
        overview.user_time += seconds(recording->user_time);
        overview.system_time += seconds(recording->system_time);
        overview.contended_time +=
            fmax(seconds(recording->other_time) + seconds(recording->steal_time), 0);
        overview.lost += MAX(recording->lost, 0);
        overview.throttled += MAX(recording->throttled, 0);
    }
    add_totals(run, &overview);
    count_tasks(run, &overview);
    if (overview.thread_count == 1)
        overview.blocked_time = fmax(total_wait(run) - overview.queued_time, 0);
    if (overview.idle_time > 0) { // which has a process and a thread only for form's sake
        overview.process_count--;
        overview.thread_count--;
    }
    return overview;
}

// Nothing else takes snapshots, or stores what it measured of the machine.
bool run_is_main_job(const struct run *run)
{
    return run->recordings.items[1].snapshots || run->experiments.count > 1 ||
           run->ceilings.count > 1 || run->insn_costs.count > 1;
}

static void check_load(const struct run_recording *recording, struct strset *notes)
{
    double capacity = seconds(recording->elapsed) * recording->cpus;
    double own = seconds(recording->user_time) + seconds(recording->system_time);
    double others = seconds(recording->other_time);
    double stolen = seconds(recording->steal_time);
    // The machine's clocks are too coarse for less, and a rank's neighbours are no strangers.
    if (!(own >= 0.2) || recording->ranks > 1)
        return;
    if (others > capacity / 4 && others + own > 0.8 * capacity) {
        strset_printf(notes,
                      "The machine was busy: other programs took %.0f%% of its CPUs, so times may "
                      "be too long. Run again when it is quiet.",
                      MIN(100, 100 * others / capacity));
    }
    if (stolen > (own + others) / 10) {
        strset_printf(notes,
                      "The hypervisor withheld the CPUs for %.2f s, so times may be too long.",
                      stolen);
    }
}

static void check_recordings(const struct run *run, struct strset *notes)
{
    run_foreach (recording, &run->recordings) {
        const char *path = run->parts.items[run_id(&run->recordings, recording)].path;
        if (!recording->is_complete && recording->ranks) {
            strset_printf(notes,
                          "Rank %" PRId64
                          " was cut off, or is still going on. %s holds what came before.",
                          recording->rank, path);
        } else if (!recording->is_complete) {
            strset_printf(notes,
                          "The recording in %s was cut off, or is still going on. It holds what "
                          "came before, but some code may lack its lines and loops.",
                          path);
        } else if (recording->status > 0) {
            strset_printf(notes, "%s ended with status %" PRId64 ", so its work may be unfinished.",
                          recording->program, recording->status);
        }
        if (!text_equal(recording->collector, "simulator")) // whose counts do not mind
            check_load(recording, notes);
    }
}

// A wait for a CPU is the machine's doing, and the user should not look for it in the program.
static void check_waiting(const struct overview *overview, struct strset *notes)
{
    double rest = overview->elapsed - overview->time;
    if (overview->is_system_wide || !(overview->elapsed > 0.2 && rest > overview->time))
        return;
    const char *cause = overview->queued_time > rest / 2
                            ? "For most of the rest it was ready to run, but was given none."
                            : "For the rest it waited: payoff report --view waits shows where.";
    strset_printf(notes, "The program used a CPU for %.2f s of %.2f s. %s", overview->time,
                  overview->elapsed, cause);
}

static void check_sample_count(const struct overview *overview, struct strset *notes)
{
    if (!overview->first->rate)
        return;
    if (overview->paused_time > 0 && overview->elapsed == 0) {
        strset_printf(notes, "Nothing was collected: the recording ended during its --delay, or "
                             "before payoff ctl resume.");
        return;
    }
    if (overview->paused_time > 0) {
        strset_printf(notes,
                      "Only %.2f s of %.2f s was collected. Shares and gains are of that part.",
                      overview->elapsed, overview->elapsed + overview->paused_time);
    }
    check_waiting(overview, notes);
    if (!overview->samples && overview->time > WORTH_EXPLAINING) {
        strset_printf(notes, "No samples were taken.");
    } else if (!overview->samples) {
        strset_printf(notes, "No samples: the program used too little CPU time to be sampled. "
                             "Give it more work.");
    } else if (overview->samples < FEW_SAMPLES) {
        strset_printf(notes,
                      "Too few samples (%" PRId64 ") to trust: a share may be off by %.0f points. "
                      "Give the program more work, or raise the rate with -F.",
                      overview->samples, 100 / sqrt((double)overview->samples));
    }
}

static void check_gaps(const struct overview *overview, struct strset *notes)
{
    if (overview->lost) {
        strset_printf(notes,
                      "%" PRId64 " samples were lost, beside %" PRId64
                      " kept, because the recorder fell "
                      "behind. Lower the rate with -F, or raise ulimit -l.",
                      overview->lost, overview->samples);
    }
    if (overview->throttled) {
        strset_printf(notes,
                      "The kernel throttled sampling %" PRId64 " times, so some samples are "
                      "missing. Lower the rate with -F.",
                      overview->throttled);
    }
    if (overview->truncated_share >= 0.02 && overview->samples >= FEW_SAMPLES) {
        strset_printf(notes,
                      "%.0f%% of the stacks are truncated, so the callers' total time is too low.",
                      100 * overview->truncated_share);
    }
    if (overview->time > WORTH_EXPLAINING && overview->kernel_time > overview->time / 20) {
        strset_printf(notes,
                      "%.2f s in the kernel is known from the clocks alone, and is shown as "
                      "[kernel]. --sampler ptrace may show which code caused it.",
                      overview->kernel_time);
    }
    if (overview->time > WORTH_EXPLAINING && overview->unsampled_time > overview->time / 20) {
        strset_printf(notes,
                      "%.2f s of CPU time is shown as [unsampled]: the clocks saw it and no sample "
                      "did, as happens with processes that last only an instant%s.",
                      overview->unsampled_time,
                      text_equal(overview->first->collector, "ptrace")
                          ? ", and under ptrace with code between very frequent system calls"
                          : "");
    }
}

// Only what is missing from a module that matters is worth the reader's attention.
static void check_names(const struct run *run, struct strset *notes)
{
    AUTO_FREE double *weights = new_array(double, run->modules.count);
    double whole = 0;
    run_foreach (total, &run->totals) {
        if (total->metric != 1)
            continue;
        const struct run_frame *frame =
            run_stack_frame(run, run->contexts.items[total->context].stack);
        weights[run_frame_function(run, frame)->module] += (double)total->amount;
        whole += (double)total->amount;
    }
    run_foreach (module, &run->modules) {
        bool is_program = text_equal(run_module_name(run, run_id(&run->modules, module)),
                                     run->recordings.items[1].program);
        double least = is_program ? whole / 100 : whole / 10;
        if (module->remedy && weights[run_id(&run->modules, module)] > least)
            strset_add(notes, module->remedy, NULL);
    }
}

// A module's time is kept to the second.
bool is_newer_than_module(const struct run *run, int64_t modified, uint32_t module)
{
    int64_t built = run->modules.items[module].modified;
    return module && built != RUN_UNKNOWN && modified != RUN_UNKNOWN &&
           modified / (int64_t)NS_PER_S > built / (int64_t)NS_PER_S;
}

static void check_sources(const struct run *run, struct strset *notes)
{
    run_foreach (function, &run->functions) {
        const struct run_file *file = &run->files.items[function->file];
        if (file->is_user && run_source_line(run, function->file, function->line) &&
            is_newer_than_module(run, file->modified, function->module)) {
            strset_printf(
                notes, "%s is newer than %s, so its lines may not match. Rebuild, and run again.",
                file->path, run_module_name(run, function->module));
        }
    }
}

static bool is_common(const struct run *run, uint32_t metric)
{
    run_foreach (part, &run->parts) {
        if (!run_part_has_metric(run, part, metric))
            return false;
    }
    return true;
}

static void check_common_metrics(const struct run *run, struct strset *notes)
{
    AUTO_VEC struct string_vec partial = { 0 };
    run_foreach (metric, &run->metrics) {
        if (!is_common(run, run_id(&run->metrics, metric)))
            vec_push(&partial, metric->name);
    }
    if (!partial.count)
        return;
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    text_add_list(&names, &partial, MOST_METRICS_NAMED);
    strset_printf(notes,
                  "Only some of these runs collected %s. Those figures are of the runs that did. "
                  "Read runs of one kind together.",
                  strbuf_text(&names));
}

void overview_add_warnings(const struct run *run, struct strset *notes)
{
    struct overview overview = overview_of(run);
    run_foreach (note, &run->notes)
        strset_add(notes, note->text, NULL);
    check_recordings(run, notes);
    check_common_metrics(run, notes);
    check_sample_count(&overview, notes);
    check_gaps(&overview, notes);
    check_names(run, notes);
    function_name_add_warnings(run, notes);
    check_sources(run, notes);
}
