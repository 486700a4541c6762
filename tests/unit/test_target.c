#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/random.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/program.h"
#include "unit.h"

#define PAGE 4096

TEST(any_thread_name_survives_the_stat_file)
{
    static const char alphabet[] = "() \nRZ1";
    struct random random = { 1 };
    for (int round = 0; round < 200; round++) {
        char name[16] = "";
        for (size_t i = random_below(&random, sizeof name); i-- > 0;)
            name[i] = alphabet[random_below(&random, sizeof alphabet - 1)];
        prctl(PR_SET_NAME, name);
        struct task_stat stat;
        assert_true(procfs_stat(getpid(), gettid(), &stat));
        assert_string_equal(stat.name, name);
        assert_int_equal(stat.state, 'R');
        assert_int_equal(stat.parent_pid, getppid());
    }
}

TEST(a_mapping_is_described_as_it_was_made)
{
    AUTO_FD int fd = memfd_create("two words", MFD_CLOEXEC);
    char *start = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, 3 * PAGE);
    AUTO(mapping_list_deinit) struct mapping_list list = { 0 };
    assert_true(procfs_maps(getpid(), &list));
    struct mapping found = { 0 };
    vec_foreach (mapping, &list) {
        if (mapping->start == (uint64_t)start)
            found = *mapping;
    }
    assert_int_equal(found.end - found.start, 2 * PAGE);
    assert_int_equal(found.offset, 3 * PAGE);
    assert_true(found.is_readable && found.is_shared && !found.is_writable && !found.is_executable);
    assert_string_equal(found.path, "/memfd:two words (deleted)");
    munmap(start, 2 * PAGE);
}

TEST(a_read_ends_where_memory_does)
{
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + PAGE, PAGE);
    memset(pages, 'x', PAGE);
    char copy[100] = "";
    assert_int_equal(memory_read(getpid(), (uint64_t)pages + PAGE - 3, copy, sizeof copy), 3);
    assert_string_equal(copy, "xxx");
    assert_int_equal(memory_read(getpid(), (uint64_t)pages + PAGE, copy, sizeof copy), 0);
    munmap(pages, PAGE);
}

static bool is_blocked(int number)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, number);
}

TEST(ctrl_c_is_payoffs_again_once_the_program_has_ended)
{
    char *argv[] = { "sh", "-c", "kill -KILL $$", NULL };
    AUTO_PTR(program_destroy) struct program *program = NULL;
    assert_ok(program_create(argv, (struct program_hook){ 0 }, &program));
    assert_true(is_blocked(SIGINT));
    assert_ok(program_release(program));
    program_wait(program);
    assert_false(is_blocked(SIGINT));
    assert_int_equal(program->fatal_signal, SIGKILL);
    assert_int_equal(program->exit_status, 137);
}

// Gives the number of bytes that `echo` writes, when a stand-in for payoff holds it and dies.
static ssize_t output_after_death(bool is_released)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t payoff = fork();
    if (payoff == 0) {
        char *argv[] = { "echo", "ran", NULL };
        struct program *program;
        dup2(ends[1], STDOUT_FILENO);
        if (succeeded(program_create(argv, (struct program_hook){ 0 }, &program)) && is_released)
            succeeded(program_release(program));
        raise(SIGKILL);
    }
    close(ends[1]);
    waitpid(payoff, NULL, 0);
    AUTO_FD int output = ends[0];
    char text[16];
    return read(output, text, sizeof text);
}

TEST(only_a_released_program_outlives_payoff)
{
    assert_int_equal(output_after_death(true), strlen("ran\n"));
    assert_int_equal(output_after_death(false), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_thread_name_survives_the_stat_file),
        cmocka_unit_test(a_mapping_is_described_as_it_was_made),
        cmocka_unit_test(a_read_ends_where_memory_does),
        cmocka_unit_test(ctrl_c_is_payoffs_again_once_the_program_has_ended),
        cmocka_unit_test(only_a_released_program_outlives_payoff),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
