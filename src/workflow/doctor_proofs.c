#include "workflow/doctor_proofs.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#undef MAP_TYPE // base/map.h has its own

#include "base/clock.h"
#include "base/temporary.h"
#include "base/text.h"
#include "pmu/access.h"
#include "record/sampler.h"
#include "runtime/doctor/workload.h"
#include "target/privilege.h"
#include "target/wait.h"
#include "try/process.h"
#include "workflow/record.h"
#include "workflow/sim.h"

#define PATIENCE (60 * NS_PER_S)
#define LONGER_FACTOR 8
#define LEAST_SAMPLED_SHARE 0.25
#define KERNEL_START (UINT64_C(1) << 63)

// One run of the workload.
struct proof {
    char *argv[4];
    const char *output;
    long milliseconds;
    bool wants_longer; // it failed for no known reason, as it may if the machine is busy
    struct run *run;   // once it has ended
    struct strbuf found;
};

struct method {
    struct error *(*prove)(struct proof *proof);
    enum workload_task task;
    long milliseconds;
};

// What the proof's process leaves for its parent.
struct verdict {
    bool works;
    bool wants_longer;
    char text[2 * KIB];
};

// The totals of a metric in count_down(), where the stack also shows its caller if one is named.
static struct run_total total_of_loop(const struct run *run, const char *metric, const char *caller)
{
    struct run_total sum = { .metric = run_find_metric(run, metric) };
    vec_foreach (total, &run->totals) {
        uint32_t stack = run->contexts.items[total->context].stack;
        const struct run_frame *above = run_stack_frame(run, run->stacks.items[stack].caller);
        if (total->metric != sum.metric ||
            !text_equal(run_frame_function(run, run_stack_frame(run, stack))->name, "count_down") ||
            (caller && !text_equal(run_frame_function(run, above)->name, caller)))
            continue;
        sum.samples += total->samples;
        sum.amount += total->amount;
    }
    return sum;
}

// Adds the reason that the run's own note on the subject gives, if it has one.
static struct error *explain(struct proof *proof, const char *subject, struct error *error)
{
    vec_foreach (note, &proof->run->notes) {
        const char *reason = note->text ? strstr(note->text, ": ") : NULL;
        if (reason && strstr(note->text, subject)) {
            AUTO_PTR(error_destroy) struct error *plain = error;
            return error_new("%s%.*s", plain->message, (int)strlen(reason) - 1, reason);
        }
    }
    proof->wants_longer = true;
    return error;
}

static struct error *load(struct proof *proof, const char *path)
{
    return run_load(&(struct string_vec){ .items = &path, .count = 1 }, &proof->run);
}

static struct error *record(struct proof *proof, struct session_options options)
{
    options.watch.argv = options.watch.pid ? NULL : proof->argv;
    options.output = proof->output;
    options.omits_heap = true;
    struct session_result result;
    TRY(session_record(&options, &result));
    AUTO_FREE char *path = result.path;
    if (result.exit_status)
        return error_new("the test program ended with status %d", result.exit_status);
    return load(proof, path);
}

static struct error *check_samples(struct proof *proof)
{
    struct run_total loop = total_of_loop(proof->run, "time", "spin");
    long found = loop.amount / (long)NS_PER_MS;
    if ((double)found < LEAST_SAMPLED_SHARE * (double)proof->milliseconds)
        return explain(proof, "no samples",
                       error_new("it starts, but found only %ld ms in a test loop of %ld ms", found,
                                 proof->milliseconds));
    strbuf_printf(&proof->found, "%ld samples found %ld ms in a test loop of %ld ms", loop.samples,
                  found, proof->milliseconds);
    return NULL;
}

static struct error *sample_with_perf(struct proof *proof)
{
    TRY(record(proof, (struct session_options){ .sampler = perf_sampler.name }));
    return check_samples(proof);
}

static struct error *sample_with_ptrace(struct proof *proof)
{
    TRY(record(proof, (struct session_options){ .sampler = ptrace_sampler.name }));
    return check_samples(proof);
}

static struct error *sample_kernel(struct proof *proof)
{
    struct perf_access access;
    TRY(perf_probe(&access));
    if (!access.sees_kernel)
        return privilege_advise(
            error_new("time in the kernel is shown, but not split by kernel function"), "PERFMON",
            "kernel.perf_event_paranoid=1");
    TRY(record(proof, (struct session_options){ .sampler = perf_sampler.name }));
    const struct run *run = proof->run;
    int64_t samples = 0;
    vec_foreach (total, &run->totals) {
        if (run_stack_frame(run, run->contexts.items[total->context].stack)->address >=
            KERNEL_START)
            samples += total->samples;
    }
    if (!samples)
        return explain(proof, "kernel",
                       error_new("it is allowed, but no sample of a test fell there"));
    strbuf_printf(&proof->found, "%ld samples fell there", samples);
    return NULL;
}

static void continue_workload(const struct watch_options *watch)
{
    kill(watch->pid, SIGCONT);
}

static struct error *sample_system(struct proof *proof)
{
    TRY(perf_probe_system());
    struct session_options options = { .watch.is_system_wide = true,
                                       .on_start = continue_workload };
    errno = posix_spawn(&options.watch.pid, proof->argv[0], NULL, NULL, proof->argv, environ);
    if (errno || waitpid(options.watch.pid, NULL, WUNTRACED) < 0)
        return error_errno("cannot start the test program");
    TRY(record(proof, options));
    return check_samples(proof);
}

static struct error *take_snapshot(struct proof *proof)
{
    TRY(record(proof, (struct session_options){ .takes_snapshots = true }));
    const struct run_recording *recording = &proof->run->recordings.items[1];
    if (!recording->snapshots)
        return explain(proof, "No snapshot", error_new("none was taken of a test program"));
    strbuf_printf(&proof->found, "copying a test program held it for %.1f ms",
                  (double)recording->snapshot_time / NS_PER_MS);
    return NULL;
}

static struct error *simulate(struct proof *proof)
{
    struct simulation_options options = { proof->argv, proof->output, .is_scratch = true };
    TRY(models_plan_init(&(struct models_options){ 0 }, &options.plan));
    struct simulation_result result;
    TRY(simulation_run(&options, &result));
    vec_deinit(&result.sums);
    AUTO_FREE char *path = result.path;
    TRY(load(proof, path));
    int64_t counted = total_of_loop(proof->run, "Ir", NULL).amount;
    if (counted != WORKLOAD_INSTRUCTIONS)
        return error_new("it counted %ld instructions in a test loop of %d, so do not trust "
                         "payoff sim here",
                         counted, WORKLOAD_INSTRUCTIONS);
    strbuf_printf(&proof->found, "it counted a test loop's %ld instructions exactly", counted);
    return NULL;
}

static int count_execs(void *count, const struct file_call *call)
{
    *(unsigned *)count += call->action == FILE_EXEC;
    return 0;
}

static struct error *intercept(struct proof *proof)
{
    struct launcher *launcher;
    TRY(launcher_create(&launcher));
    unsigned execs = 0;
    struct launch launch = {
        .argv = &(struct string_vec){ (const char **)proof->argv,
                                      .count = ARRAY_SIZE(proof->argv) - 1 },
        .env = &(struct string_vec){ 0 },
        .folder = "/",
        .output = proof->output,
        .level = INTERCEPT_ALL,
        .handler = count_execs,
        .context = &execs,
    };
    struct outcome outcome;
    struct error *error = launcher_run(launcher, &launch, NO_DEADLINE, &outcome);
    launcher_destroy(launcher);
    TRY(error);
    if (outcome.status || execs != 1)
        return error_new("a test program's use of files could not be watched");
    strbuf_puts(&proof->found, "it saw a test program's one use of a file");
    return NULL;
}

static struct error *prepare_and_prove(struct method method, struct proof *proof)
{
    size_t size = (size_t)(workload_blob_end - workload_blob);
    AUTO_FD int fd = memfd_create("payoff-doctor", MFD_CLOEXEC);
    if (fd < 0 || write(fd, workload_blob, size) != (ssize_t)size)
        return error_errno("cannot make the test program");
    AUTO(temporary_folder_deinit) struct temporary_folder folder = { 0 };
    TRY(temporary_folder_init(&folder));
    proof->argv[0] = xasprintf("/proc/self/fd/%d", fd);
    proof->argv[1] = xasprintf("%c", method.task);
    proof->argv[2] = xasprintf("%ld", method.milliseconds);
    proof->output = xasprintf("%s/doctor.payoff", folder.path);
    return method.prove(proof);
}

// The process ends here, so the proof is never freed.
static _Noreturn void run_child(struct method method, struct verdict *verdict)
{
    struct proof proof = { .milliseconds = method.milliseconds };
    struct error *error = prepare_and_prove(method, &proof);
    snprintf(verdict->text, sizeof verdict->text, "%s",
             error ? error->message : strbuf_text(&proof.found));
    verdict->works = !error;
    verdict->wants_longer = proof.wants_longer;
    _exit(0);
}

// A recording takes over its process's signals and children, and may hang where it cannot work.
static void run_apart(struct method method, struct verdict *verdict)
{
    *verdict = (struct verdict){ .text = "a test of it crashed, or did not end in time" };
    pid_t child = fork();
    if (child == 0)
        run_child(method, verdict);
    if (child < 0) {
        snprintf(verdict->text, sizeof verdict->text, "cannot fork: %m");
        return;
    }
    wait_next(child, clock_now() + PATIENCE);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static struct error *prove(struct method method, struct strbuf *found)
{
    struct verdict *verdict =
        mmap(NULL, sizeof *verdict, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (verdict == MAP_FAILED)
        return error_errno("cannot map memory");
    run_apart(method, verdict);
    method.milliseconds *= LONGER_FACTOR;
    if (verdict->wants_longer)
        run_apart(method, verdict);
    struct error *error = verdict->works ? NULL : error_new("%s", verdict->text);
    strbuf_puts(found, error ? "" : verdict->text);
    munmap(verdict, sizeof *verdict);
    return error;
}

struct error *prove_perf(struct strbuf *found)
{
    return prove((struct method){ sample_with_perf, WORKLOAD_SPIN, 60 }, found);
}

struct error *prove_ptrace(struct strbuf *found)
{
    return prove((struct method){ sample_with_ptrace, WORKLOAD_SPIN, 100 }, found);
}

struct error *prove_kernel_samples(struct strbuf *found)
{
    return prove((struct method){ sample_kernel, WORKLOAD_CALLS, 30 }, found);
}

struct error *prove_whole_system(struct strbuf *found)
{
    return prove((struct method){ sample_system, WORKLOAD_HELD_SPIN, 60 }, found);
}

struct error *prove_snapshots(struct strbuf *found)
{
    return prove((struct method){ take_snapshot, WORKLOAD_SPIN, 300 }, found);
}

struct error *prove_simulator(struct strbuf *found)
{
    return prove((struct method){ simulate, WORKLOAD_COUNT, 0 }, found);
}

struct error *prove_try(struct strbuf *found)
{
    return prove((struct method){ intercept, WORKLOAD_COUNT, 0 }, found);
}
