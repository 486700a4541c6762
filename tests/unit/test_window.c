// Windows of simulation in a child that sweeps an array, and says in shared memory how far it is.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#undef MAP_TYPE // base/map.h has its own

#include "base/clock.h"
#include "simulate/supervise/window.h"
#include "target/seize.h"
#include "target/tracee.h"
#include "unit.h"

#define PLAIN __attribute__((noinline, no_sanitize("address", "undefined")))
#define LINE 64
#define MAX_THREADS 2

struct progress {
    volatile uint64_t steps[MAX_THREADS];
    volatile uint64_t lines; // to sweep; a power of two
    volatile bool is_over;
    const volatile char *volatile area;
};

struct findings {
    unsigned all_results;
    unsigned troubles;
    uint64_t reads; // by the commonest instruction of each thread
    uint64_t misses;
};

static struct progress *progress;

// Each step reads one line. Its count in a register must stay equal to that in memory.
PLAIN static void *sweep(void *thread)
{
    volatile uint64_t *steps = &progress->steps[(uintptr_t)thread];
    for (uint64_t step = 0; !progress->is_over; step++) {
        (void)progress->area[(step & (progress->lines - 1)) * LINE];
        if ((*steps)++ != step)
            _exit(1);
    }
    return NULL;
}

static pid_t start_sweeping(uint64_t lines, unsigned threads)
{
    static char area[4 * MIB];
    *progress = (struct progress){ .lines = lines, .area = area };
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGSEGV, SIG_DFL);
        for (uintptr_t i = 1; i < threads; i++)
            pthread_create(&(pthread_t){ 0 }, NULL, sweep, (void *)i);
        sweep(NULL);
        _exit(0);
    }
    while (!progress->steps[0] || !progress->steps[threads - 1])
        usleep(1000);
    return pid;
}

static void add_misses(void *context, struct sim_site site, uint32_t calling_context UNUSED,
                       const struct site_counts *counts)
{
    struct findings *findings = context;
    if (site.role == SITE_READ)
        findings->misses += counts->counts[SITE_L1_MISSES];
}

static void on_results(void *context, const struct sim_results *results)
{
    struct findings *findings = context;
    AUTO_VEC struct sim_count_vec counts = { 0 };
    sim_results_counts(results, &counts);
    uint64_t most = 0;
    vec_foreach (count, &counts)
        most = MAX(most, count->executions);
    findings->all_results++;
    findings->reads += most;
    sim_results_sites(results, add_misses, findings);
}

static void on_trouble(void *context, struct error *error)
{
    ((struct findings *)context)->troubles++;
    error_destroy(error);
}

static void stop_threads(pid_t pid, struct pid_vec *tids)
{
    assert_true(procfs_threads(pid, tids));
    vec_foreach (tid, tids) {
        assert_int_equal(seize(*tid, 0), 0);
        ptrace(PTRACE_INTERRUPT, *tid, NULL, NULL);
        assert_int_equal(waitpid(*tid, NULL, __WALL), *tid);
    }
}

static struct findings simulate(pid_t pid, const struct pid_vec *tids, uint64_t warm_time)
{
    struct models_plan plan;
    assert_ok(models_plan_init(&(struct models_options){ .caches[CACHE_D1] = "32K,8,64" }, &plan));
    struct findings findings = { 0 };
    struct sim_window window = {
        .plan = &plan,
        .spaces = spaces_create(),
        .client = { .results = on_results, .trouble = on_trouble, .context = &findings },
        .warm_time = warm_time,
        .count_time = 100 * NS_PER_MS,
    };
    assert_ok(sim_window_run(&window, pid, tids));
    spaces_destroy(window.spaces);
    assert_int_equal(findings.troubles, 0);
    return findings;
}

static int finish(pid_t pid, const struct pid_vec *tids)
{
    progress->is_over = true;
    vec_foreach (tid, tids)
        tracee_resume(*tid, PTRACE_DETACH, 0);
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

static uint64_t all_steps(void)
{
    return progress->steps[0] + progress->steps[1];
}

static size_t count_mappings(pid_t pid)
{
    AUTO(mapping_list_deinit) struct mapping_list list = { 0 };
    assert_true(procfs_maps(pid, &list));
    return list.count;
}

TEST(a_window_counts_every_step_and_leaves_no_trace)
{
    for (unsigned threads = 1; threads <= MAX_THREADS; threads++) {
        pid_t pid = start_sweeping(4 * MIB / LINE, threads);
        AUTO_VEC struct pid_vec tids = { 0 };
        stop_threads(pid, &tids);
        size_t mappings = count_mappings(pid);
        for (int round = 0; round < 2; round++) {
            uint64_t before = all_steps();
            struct findings found = simulate(pid, &tids, 0);
            uint64_t steps = all_steps() - before;
            assert_int_equal(found.all_results, threads);
            assert_true(steps > 1000);
            assert_in_range(found.reads, steps - threads, steps + threads);
            assert_in_range(found.misses, steps - threads, steps + 5 * threads);
        }
        assert_int_equal(count_mappings(pid), mappings);
        assert_int_equal(finish(pid, &tids), 0);
    }
}

TEST(warming_up_hides_the_first_misses)
{
    pid_t pid = start_sweeping(256, 1);
    AUTO_VEC struct pid_vec tids = { 0 };
    stop_threads(pid, &tids);
    assert_in_range(simulate(pid, &tids, 0).misses, 256, 260);
    uint64_t before = all_steps();
    struct findings found = simulate(pid, &tids, 100 * NS_PER_MS);
    assert_int_equal(found.misses, 0);
    assert_in_range(found.reads, 1000, all_steps() - before - 256);
    assert_int_equal(finish(pid, &tids), 0);
}

TEST(a_window_ends_before_a_system_call)
{
    pid_t pid = start_sweeping(256, 1);
    AUTO_VEC struct pid_vec tids = { 0 };
    stop_threads(pid, &tids);
    progress->is_over = true; // so it is about to exit
    assert_int_equal(simulate(pid, &tids, 0).all_results, 1);
    assert_int_equal(waitpid(pid, NULL, WNOHANG), 0);
    assert_int_equal(finish(pid, &tids), 0);
}

TEST(a_crash_in_a_window_keeps_its_counts)
{
    pid_t pid = start_sweeping(256, 1);
    AUTO_VEC struct pid_vec tids = { 0 };
    stop_threads(pid, &tids);
    progress->area = NULL;
    struct findings found = simulate(pid, &tids, 0);
    assert_int_equal(found.all_results, 1);
    assert_in_range(found.reads, 0, 2);
    assert_int_equal(kill(pid, 0), -1);
}

TEST(a_process_that_is_not_stopped_is_refused)
{
    struct sim_window window = { .plan = &(struct models_plan){ .trace_limit = 1 } };
    struct pid_vec tids = { .items = &(pid_t){ getpid() }, .count = 1 };
    assert_fails(sim_window_run(&window, getpid(), &tids), "not traced and stopped");
}

static int set_up(void **state UNUSED)
{
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return progress == MAP_FAILED;
}

int main(void)
{
    if (!succeeded(seize_probe())) {
        puts("skipped: ptrace is refused here");
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_counts_every_step_and_leaves_no_trace),
        cmocka_unit_test(warming_up_hides_the_first_misses),
        cmocka_unit_test(a_window_ends_before_a_system_call),
        cmocka_unit_test(a_crash_in_a_window_keeps_its_counts),
        cmocka_unit_test(a_process_that_is_not_stopped_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
