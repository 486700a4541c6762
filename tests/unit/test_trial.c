// Snapshots of a forked child, whose variables are thus at the same addresses as the test's.
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "catalog/maps/spaces.h"
#include "snapshot/regions.h"
#include "snapshot/take.h"
#include "snapshot/trial.h"
#include "target/memory.h"
#include "target/seize.h"
#include "target/tracee.h"
#include "unit.h"

#define PATIENCE (20 * NS_PER_S)

static pid_t child;
static struct spaces *spaces;
static struct snapshot *snapshot;
static struct trial *trial;

static volatile uint64_t counts[3];
static volatile bool is_in_trial;
static volatile long results[4];
static int descriptors[3];
static volatile char *memory;

static void ignore_stop(void *context UNUSED, const struct thread_stop *stop UNUSED)
{
}

static bool is_anywhere(void *context UNUSED, uint64_t ip UNUSED)
{
    return true;
}

static void ignore_pid(void *context UNUSED, pid_t pid UNUSED)
{
}

static void release(void *tracer, enum take_state state)
{
    if (state != TAKE_HELD)
        tracer_release_all(tracer);
}

static bool keep_going(void *context UNUSED)
{
    return true;
}

static uint64_t peek(pid_t pid, const volatile void *address)
{
    uint64_t value = 0;
    assert_int_equal(memory_read(pid, (uint64_t)address, &value, sizeof value), sizeof value);
    return value;
}

static void spin_until_in_trial(void)
{
    while (!is_in_trial)
        counts[0]++;
}

static void start_trial(void)
{
    if (trial)
        trial_destroy(take(&trial));
    assert_ok(trial_create(snapshot, &trial));
}

// `work` calls spin_until_in_trial() once it is ready.
static void copy_child(void (*work)(void))
{
    if (!succeeded(seize_probe()))
        skip();
    child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work();
        _exit(0);
    }
    while (!peek(child, &counts[0]))
        usleep(1000);
    struct tracer *tracer = tracer_create(child, (struct tracer_client){ .stopped = ignore_stop });
    AUTO_VEC struct pid_vec ancestors = { 0 };
    spaces = spaces_create();
    struct take_client client = { is_anywhere, ignore_pid, release, keep_going,
                                  tracer,      tracer,     spaces,  &ancestors };
    AUTO(preflight_deinit) struct preflight preflight = { 0 };
    assert_ok(preflight_init(&preflight, child, false));
    while (!snapshot)
        assert_ok(snapshot_take(&preflight, &client, &snapshot));
    tracer_destroy(tracer);
    start_trial();
}

static struct trial_outcome run_to_end(void)
{
    assert_true(trial_write(trial, (uint64_t)&is_in_trial, &(bool){ true }, 1));
    trial_resume(trial);
    trial_wait(trial, clock_now() + PATIENCE);
    return trial_stop(trial);
}

static void run_until_past(const volatile uint64_t *count, uint64_t value)
{
    uint64_t deadline = clock_now() + PATIENCE;
    trial_resume(trial);
    while (peek(trial_pid(trial), count) <= value && clock_now() < deadline)
        assert_int_equal(trial_wait(trial, clock_now() + NS_PER_MS).state, TRIAL_RUNNING);
    assert_int_equal(trial_stop(trial).state, TRIAL_RUNNING);
    assert_true(peek(trial_pid(trial), count) > value);
}

static void assert_outcome(struct trial_outcome outcome, const char *words)
{
    AUTO_FREE char *text = trial_outcome_text(outcome);
    assert_string_equal(text, words);
}

static int leave_nothing(void **state UNUSED)
{
    if (trial)
        trial_destroy(take(&trial));
    if (snapshot)
        snapshot_destroy(take(&snapshot));
    if (spaces)
        spaces_destroy(take(&spaces));
    if (child) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    child = 0;
    return waitpid(-1, NULL, WNOHANG | __WALL) == -1 ? 0 : 1;
}

TEST(every_trial_starts_from_the_same_moment)
{
    copy_child(spin_until_in_trial);
    uint64_t frozen = peek(snapshot->pid, &counts[0]);
    run_until_past(&counts[0], frozen);
    run_until_past(&counts[0], peek(trial_pid(trial), &counts[0]));
    start_trial();
    assert_int_equal(peek(trial_pid(trial), &counts[0]), frozen);
    assert_outcome(run_to_end(), "it exited");
}

static pthread_barrier_t barrier;
static __thread uint64_t own_number;

static void *count_in_step(void *number)
{
    own_number = (uint64_t)number;
    double sum = 0;
    for (;;) {
        pthread_barrier_wait(&barrier);
        counts[own_number] = (uint64_t)sum;
        sum++;
    }
    return NULL;
}

static void lead_two_threads(void)
{
    pthread_t threads[2];
    pthread_barrier_init(&barrier, NULL, 3);
    for (uint64_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, count_in_step, (void *)(i + 1));
    pthread_barrier_wait(&barrier);
    spin_until_in_trial();
    for (;;)
        pthread_barrier_wait(&barrier);
}

TEST(threads_that_were_waiting_go_on_with_their_own_storage)
{
    copy_child(lead_two_threads);
    assert_int_equal(trial_tids(trial)->count, 3);
    assert_true(trial_write(trial, (uint64_t)&is_in_trial, &(bool){ true }, 1));
    run_until_past(&counts[1], 20);
    run_until_past(&counts[2], 40);
}

static void write_everywhere(void)
{
    spin_until_in_trial();
    for (int i = 0; i < 3; i++)
        results[i] = syscall(SYS_write, descriptors[i], "harm", 4);
    results[3] = (unsigned char)memory[0];
    memory[0] = 'x';
    mprotect((char *)memory + PAGE_BYTES, PAGE_BYTES, PROT_READ | PROT_WRITE);
    memory[PAGE_BYTES] = 'x';
    syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0);
}

TEST(a_trial_writes_to_no_file_pipe_socket_or_shared_mapping)
{
    int ends[2], sockets[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets), 0);
    AUTO_FD int file = memfd_create("file", 0);
    assert_int_equal(ftruncate(file, 2 * PAGE_BYTES), 0);
    memory = mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    memory[0] = 'a';
    mprotect((char *)memory + PAGE_BYTES, PAGE_BYTES, PROT_READ);
    memcpy(descriptors, (int[]){ ends[1], sockets[1], file }, sizeof descriptors);

    copy_child(write_everywhere);
    assert_outcome(run_to_end(), "it came to the system call socket");
    for (int i = 0; i < 3; i++)
        assert_int_equal(peek(trial_pid(trial), &results[i]), 4);
    assert_int_equal(peek(trial_pid(trial), &results[3]), 'a');
    char byte;
    assert_int_equal(read(ends[0], &byte, 1), -1);
    assert_int_equal(read(sockets[0], &byte, 1), -1);
    assert_int_equal(memory[0], 'a');
    assert_int_equal(memory[PAGE_BYTES], 0);
}

static char folder[] = "/tmp/payoff-trial-XXXXXX";

static void use_files(void)
{
    if (chdir(folder) < 0)
        return;
    spin_until_in_trial();
    struct stat status;
    results[0] = stat("kept", &status) == 0 ? status.st_size : -1;
    int kept = open("kept", O_RDWR);
    syscall(SYS_pwrite64, kept, "X", 1, 1);
    syscall(SYS_read, kept, &results[1], 4);
    char *mapped = mmap(NULL, 4, PROT_WRITE, MAP_SHARED, kept, 0);
    mapped[0] = 'Y';
    results[2] = write(open("kept", O_WRONLY | O_TRUNC), "harm", 4) +
                 write(open("made", O_RDWR | O_CREAT, 0600), "harm", 4);
    results[3] = rename("kept", "moved") | unlink("kept") | mkdir("new", 0700) | chmod("kept", 0);
    syscall(SYS_open, "pipe", O_RDONLY);
}

TEST(a_trial_uses_files_and_changes_none)
{
    AUTO_FD int at = open(mkdtemp(folder), O_PATH);
    AUTO_FD int kept = openat(at, "kept", O_RDWR | O_CREAT, 0600);
    assert_int_equal(write(kept, "abcd", 4), 4);
    assert_int_equal(mkfifoat(at, "pipe", 0600), 0);
    copy_child(use_files);
    assert_outcome(run_to_end(), "it came to the system call open");
    assert_int_equal(peek(trial_pid(trial), &results[0]), 4);
    assert_memory_equal(&(uint64_t){ peek(trial_pid(trial), &results[1]) }, "aXcd", 5);
    assert_int_equal(peek(trial_pid(trial), &results[2]), 8);
    assert_int_equal(peek(trial_pid(trial), &results[3]), 0);

    char text[5] = "";
    assert_int_equal(pread(kept, text, 5, 0), 4);
    assert_string_equal(text, "abcd");
    assert_int_equal(unlinkat(at, "kept", 0) | unlinkat(at, "pipe", 0) | rmdir(folder), 0);
}

static void *count_batch(void *number)
{
    counts[1] += (uint64_t)number;
    return NULL;
}

static void start_a_thread_for_each_batch(void)
{
    spin_until_in_trial();
    for (uint64_t batch = 1; batch <= 100; batch++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, count_batch, (void *)batch) == 0)
            pthread_join(thread, NULL);
    }
    syscall(SYS_fork);
}

TEST(a_trial_starts_threads_but_no_process)
{
    copy_child(start_a_thread_for_each_batch);
    assert_outcome(run_to_end(), "it came to the system call fork");
    assert_int_equal(peek(trial_pid(trial), &counts[1]), 5050);
    assert_int_equal(trial_tids(trial)->count, 2);
}

static void hold_a_vector(void)
{
    static const long values[4] = { 1, 2, 3, 4 };
    __asm__ volatile("vmovdqu %3, %%ymm7\n"
                     "1: incq %1; cmpb $0, %2; je 1b\n"
                     "vmovdqu %%ymm7, %0"
                     : "=m"(results), "+m"(counts[0])
                     : "m"(is_in_trial), "m"(values)
                     : "xmm7", "cc");
}

static void hold_a_tile(void)
{
    static const long values[4] = { 1, 2, 3, 4 };
    static const uint8_t shapes[64] = { 1, [16] = sizeof values, [48] = 1 };
    __asm__ volatile("ldtilecfg %3; tileloadd (%4, %5), %%tmm0\n"
                     "1: incq %0; cmpb $0, %1; je 1b\n"
                     "tilestored %%tmm0, (%2, %5)"
                     : "+m"(counts[0])
                     : "m"(is_in_trial), "r"(results), "m"(shapes), "r"(values), "r"(0L)
                     : "memory", "cc");
}

static void assert_values_are_held(void (*work)(void))
{
    copy_child(work);
    assert_outcome(run_to_end(), "it exited");
    for (int i = 0; i < 4; i++)
        assert_int_equal(peek(trial_pid(trial), &results[i]), i + 1);
}

TEST(a_thread_keeps_its_vectors)
{
    if (!__builtin_cpu_supports("avx"))
        skip();
    assert_values_are_held(hold_a_vector);
}

TEST(a_thread_keeps_its_amx_tiles)
{
    enum {
        REQUEST_PERMISSION = 0x1023,
        TILE_DATA = 18
    };
    if (syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) != 0) {
        print_message("this processor has no AMX\n");
        skip();
    }
    assert_values_are_held(hold_a_tile);
}

static void read_own_file(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    lseek(fd, 1, SEEK_SET);
    spin_until_in_trial();
    syscall(SYS_read, fd, &results[0], 2);
    syscall(SYS_read, fd, &results[1], 1);
    results[2] = lseek(fd, 0, SEEK_CUR);
    syscall(SYS_read, descriptors[0], &results[3], 1);
}

TEST(reads_are_served_from_files_and_never_from_pipes)
{
    assert_int_equal(pipe(descriptors), 0);
    assert_int_equal(write(descriptors[1], "p", 1), 1);
    copy_child(read_own_file);
    assert_outcome(run_to_end(), "it came to the system call read");
    assert_int_equal(peek(trial_pid(trial), &results[0]), 'E' | 'L' << 8);
    assert_int_equal(peek(trial_pid(trial), &results[1]), 'F');
    assert_int_equal(peek(trial_pid(trial), &results[2]), 4);
    assert_int_equal(peek(trial_pid(trial), &results[3]), 0);
}

static void signal_parent(void)
{
    pid_t parent = getppid();
    spin_until_in_trial();
    kill(parent, SIGTERM);
}

TEST(a_trial_sends_no_signal)
{
    copy_child(signal_parent);
    assert_outcome(run_to_end(), "it came to the system call kill");
}

TEST(a_crash_or_a_hang_costs_only_that_trial)
{
    copy_child(spin_until_in_trial);
    uint64_t ip = snapshot->threads.items[0].regs.rip;
    assert_true(trial_write(trial, ip, "\x0f\x0b", 2)); // ud2
    struct trial_outcome outcome = run_to_end();
    assert_outcome(outcome, "it crashed with SIGILL");
    assert_int_equal(outcome.ip, ip);

    start_trial();
    assert_true(trial_write(trial, ip, "\xeb\xfe", 2)); // a jump to itself
    trial_resume(trial);
    assert_int_equal(trial_wait(trial, clock_now() + NS_PER_MS).state, TRIAL_RUNNING);

    start_trial();
    assert_outcome(run_to_end(), "it exited");
    assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
}

TEST(a_killed_snapshot_gives_an_error)
{
    copy_child(spin_until_in_trial);
    trial_destroy(take(&trial));
    kill(snapshot->pid, SIGKILL);
    while (snapshot_is_alive(snapshot))
        usleep(1000);
    assert_fails(trial_create(snapshot, &trial), "killed");
}

TEST(shared_code_runs_near_the_program)
{
    copy_child(spin_until_in_trial);
    struct user_regs_struct regs = snapshot->threads.items[0].regs;
    struct trial_area area;
    assert_ok(trial_share(trial, 2 * PAGE_BYTES, regs.rip, &area));
    assert_true(labs((long)(area.address - regs.rip)) < 1L << 30);
    memcpy(area.bytes, "\x48\xff\x03\xeb\xfb", 5); // again: inc qword [rbx]; jmp again
    regs.rip = area.address;
    regs.rbx = area.address + PAGE_BYTES;
    assert_true(tracee_set_regs(trial_pid(trial), &regs));
    run_until_past((const uint64_t *)regs.rbx, 1000);
    assert_true(*(uint64_t *)(area.bytes + PAGE_BYTES) > 1000);
    assert_int_equal(TRIAL_CALL(trial, SYS_munmap, 1, 1), -1);
    run_until_past((const uint64_t *)regs.rbx, *(uint64_t *)(area.bytes + PAGE_BYTES));
}

#define FILLED_BYTES (8 * MIB)

static void fill_twice(void)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t at = 0; at < FILLED_BYTES; at += PAGE_BYTES)
            memory[at]++;
        spin_until_in_trial();
    }
}

TEST(a_touched_trial_takes_no_page_faults)
{
    memory = mmap(NULL, FILLED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((char *)memory, FILLED_BYTES, MADV_NOHUGEPAGE);
    copy_child(fill_twice);
    assert_false(trial_touch(trial, NULL, 0));
    assert_true(trial_touch(trial, NULL, UINT64_MAX));
    struct task_stat before, after;
    assert_true(procfs_stat(trial_pid(trial), 0, &before));
    assert_outcome(run_to_end(), "it exited");
    assert_true(procfs_stat(trial_pid(trial), 0, &after));
    assert_true(after.page_faults - before.page_faults < FILLED_BYTES / PAGE_BYTES / 8);
}

#define CASE(name) cmocka_unit_test_teardown(name, leave_nothing)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_trial_starts_from_the_same_moment),
        CASE(threads_that_were_waiting_go_on_with_their_own_storage),
        CASE(a_trial_writes_to_no_file_pipe_socket_or_shared_mapping),
        CASE(a_trial_uses_files_and_changes_none),
        CASE(a_trial_starts_threads_but_no_process),
        CASE(a_thread_keeps_its_vectors),
        CASE(a_thread_keeps_its_amx_tiles),
        CASE(reads_are_served_from_files_and_never_from_pipes),
        CASE(a_trial_sends_no_signal),
        CASE(a_crash_or_a_hang_costs_only_that_trial),
        CASE(a_killed_snapshot_gives_an_error),
        CASE(shared_code_runs_near_the_program),
        CASE(a_touched_trial_takes_no_page_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
