#include "base/clock.h"
#include "record/clocks.h"
#include "unit.h"

// Milliseconds posted for threads 1 to 3.
struct posted {
    uint64_t kernel[4];
    uint64_t unknown[4];
};

struct thread_story {
    uint64_t sampled_ms;
    uint64_t total_ms; // 0 if it is never reported
};

struct story {
    bool sees_kernel;
    struct thread_story threads[3];
    uint64_t unclaimed_ms;
    long user_ms;
    long system_ms;
};

static void add_time(void *context, const struct clock_time *time)
{
    struct posted *posted = context;
    uint64_t *sums = time->is_in_kernel ? posted->kernel : posted->unknown;
    sums[time->tid] += (time->cpu_time + NS_PER_MS / 2) / NS_PER_MS;
}

static struct posted play(struct story story)
{
    struct feed *feed = feed_create();
    struct clocks *clocks = clocks_create(feed, story.sees_kernel);
    for (pid_t tid = 1; tid <= 3; tid++) {
        struct thread_story thread = story.threads[tid - 1];
        clocks_begin_thread(clocks, 1, tid);
        clocks_add_sample(
            clocks, &(struct raw_sample){ .tid = tid, .cpu_time = thread.sampled_ms * NS_PER_MS });
        clocks_end_thread(clocks, tid);
        if (thread.total_ms)
            clocks_add_total(clocks, tid, thread.total_ms * NS_PER_MS);
    }
    clocks_add_unclaimed_total(clocks, story.unclaimed_ms * NS_PER_MS);
    clocks_finish(clocks, &(struct rusage){ .ru_utime.tv_usec = story.user_ms * 1000,
                                            .ru_stime.tv_usec = story.system_ms * 1000 });
    clocks_destroy(clocks);

    struct posted posted = { 0 };
    feed_close(feed);
    feed_deliver(feed, 0, &(struct feed_handlers){ .clock_time = add_time }, &posted);
    feed_destroy(feed);
    return posted;
}

static void assert_posts(struct story story, struct posted expected)
{
    struct posted posted = play(story);
    assert_memory_equal(&posted, &expected, sizeof posted);
}

TEST(system_time_goes_to_the_threads_whose_time_is_unexplained)
{
    assert_posts((struct story){ .threads = { { 100, 100 }, { 100, 400 }, { 100, 0 } },
                                 .unclaimed_ms = 200,
                                 .user_ms = 300,
                                 .system_ms = 400 },
                 (struct posted){ .kernel = { [2] = 300, [3] = 100 } });
}

TEST(stolen_time_is_not_called_kernel_time)
{
    assert_posts((struct story){ .threads = { { 500, 900 } }, .user_ms = 500, .system_ms = 10 },
                 (struct posted){ .kernel = { [1] = 10 } });
}

TEST(threads_that_were_never_sampled_get_the_remainder)
{
    assert_posts((struct story){ .sees_kernel = true,
                                 .threads = { { 100, 100 }, { 0, 10 }, { 0, 30 } },
                                 .user_ms = 90,
                                 .system_ms = 50 },
                 (struct posted){ .unknown = { [2] = 10, [3] = 30 } });
}

TEST(a_remainder_within_sampling_error_is_left_out)
{
    assert_posts((struct story){ .threads = { { 890, 900 } }, .user_ms = 900 },
                 (struct posted){ 0 });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(system_time_goes_to_the_threads_whose_time_is_unexplained),
        cmocka_unit_test(stolen_time_is_not_called_kernel_time),
        cmocka_unit_test(threads_that_were_never_sampled_get_the_remainder),
        cmocka_unit_test(a_remainder_within_sampling_error_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
