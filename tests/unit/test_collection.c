// What passes from perf records to the recorder, and when. The ids here are above any real one.
#include <errno.h>

#include "base/random.h"
#include "control/timetable.h"
#include "pmu/access.h"
#include "record/perf/dispatcher.h"
#include "record/perf/task_filter.h"
#include "unit.h"

#define OURS 5000000
#define OTHER 6000000
#define DEPTH 22000

struct heard {
    uint64_t lost;
    uint64_t throttled;
    size_t samples;
    size_t truncated;
    size_t beginnings;
    pid_t last_pid;
    uint64_t checksum; // of all frames
};

static uint64_t add_frames(uint64_t checksum, const struct raw_sample *sample)
{
    for (size_t i = 0; i < sample->depth; i++)
        checksum = checksum * 31 + sample->frames[i].address;
    return checksum;
}

static void hear_sample(void *context, const struct raw_sample *sample)
{
    struct heard *heard = context;
    heard->samples++;
    heard->truncated += sample->is_truncated;
    heard->last_pid = sample->pid;
    heard->checksum = add_frames(heard->checksum, sample);
}

static void hear_task(void *context, const struct task_event *event)
{
    struct heard *heard = context;
    heard->beginnings += event->change == TASK_BEGAN;
}

static void hear_loss(void *context, uint64_t lost, uint64_t throttled)
{
    struct heard *heard = context;
    heard->lost += lost;
    heard->throttled += throttled;
}

static void ignore_file(void *context UNUSED, const struct file_event *event UNUSED)
{
}

static struct heard hear_all(struct feed *feed)
{
    static const struct feed_handlers handlers = { hear_sample, hear_task, .file = ignore_file,
                                                   .loss = hear_loss };
    struct heard heard = { 0 };
    feed_close(feed);
    feed_deliver(feed, 0, &handlers, &heard);
    feed_destroy(feed);
    return heard;
}

static struct perf_record record_of(uint32_t type, pid_t pid)
{
    return (struct perf_record){ type, PERF_RECORD_MISC_KERNEL, .pid = pid, .tid = pid };
}

static struct perf_record fork_of(pid_t parent, pid_t child)
{
    struct perf_record record = record_of(PERF_RECORD_FORK, child);
    record.parent.pid = record.parent.tid = parent;
    return record;
}

// OURS is a kernel thread.
static struct heard take_in(const struct perf_record *records, size_t count)
{
    struct feed *feed = feed_create();
    AUTO(dispatcher_deinit) struct dispatcher dispatcher;
    struct dispatcher_options options = { .period = 1000,
                                          .sees_kernel = true,
                                          .is_system_wide = true };
    dispatcher_init(&dispatcher, feed, options);
    perf_tasks_meet(&dispatcher.tasks, &(struct perf_record){ .pid = OURS, .tid = OURS });
    perf_process_table_find(&dispatcher.tasks.processes, OURS)->is_kernel_thread = true;
    for (size_t i = 0; i < count; i++)
        dispatcher_take(&dispatcher, &records[i]);
    return hear_all(feed);
}

TEST(each_throttling_and_every_lost_record_is_counted)
{
    const struct perf_record records[] = {
        { .type = PERF_RECORD_THROTTLE },   { .type = PERF_RECORD_UNTHROTTLE },
        { PERF_RECORD_LOST, .lost = 5 },    { .type = PERF_RECORD_THROTTLE },
        { .type = PERF_RECORD_UNTHROTTLE }, { PERF_RECORD_LOST, .lost = 2 },
    };
    struct heard heard = take_in(records, ARRAY_SIZE(records));
    assert_int_equal(heard.throttled, 2);
    assert_int_equal(heard.lost, 7);
}

TEST(a_kernel_thread_s_stack_is_whole_and_its_last_sample_begins_no_new_thread)
{
    const struct perf_record records[] = {
        fork_of(OURS, OTHER),
        record_of(PERF_RECORD_SAMPLE, OTHER),
        record_of(PERF_RECORD_EXIT, OTHER),
        record_of(PERF_RECORD_SAMPLE, OTHER),
    };
    assert_int_equal(take_in(records, 2).truncated, 0);
    struct heard heard = take_in(records, ARRAY_SIZE(records));
    assert_int_equal(heard.samples, 2);
    assert_int_equal(heard.beginnings, 2);
}

TEST(a_thread_outside_the_namespace_is_not_taken_for_idle)
{
    const struct perf_record sample = record_of(PERF_RECORD_SAMPLE, 0);
    assert_int_equal(take_in(&sample, 1).last_pid, FEED_NAMELESS_ID);
}

static bool allows(struct task_filter *task_filter, struct perf_record record)
{
    return task_filter_allows(task_filter, &record);
}

TEST(only_a_tree_is_admitted_even_when_an_id_is_used_again)
{
    AUTO(task_filter_deinit) struct task_filter task_filter = { .is_collecting = true };
    task_filter_restrict(&task_filter, OURS);
    assert_false(allows(&task_filter, record_of(PERF_RECORD_MMAP2, OTHER)));
    assert_true(allows(&task_filter, fork_of(OURS, OURS + 1)));
    assert_true(allows(&task_filter, record_of(PERF_RECORD_SAMPLE, OURS + 1)));
    assert_false(allows(&task_filter, fork_of(OTHER, OURS + 1)));
    assert_false(allows(&task_filter, record_of(PERF_RECORD_SAMPLE, OURS + 1)));
}

TEST(a_thread_with_two_events_is_sampled_by_one)
{
    AUTO(task_filter_deinit) struct task_filter task_filter = { true, .expects_doubles = true };
    struct perf_record first = record_of(PERF_RECORD_SAMPLE, OURS);
    struct perf_record second = first;
    second.id = 1;
    assert_true(allows(&task_filter, first));
    assert_false(allows(&task_filter, second));
    assert_true(allows(&task_filter, first));
    assert_true(allows(&task_filter, fork_of(OTHER, OURS)));
    assert_true(allows(&task_filter, second));
}

TEST(a_strict_paranoid_level_is_named_with_the_level_that_would_do)
{
    struct perf_policy debian = { .has_level = true, .level = 3 };
    struct perf_policy usual = { .has_level = true, .level = 2 };
    struct perf_policy container = { .has_level = true, .level = 4, .is_filtered = true };
    assert_fails(perf_explain_refusal(EACCES, debian), "kernel.perf_event_paranoid is 3");
    assert_fails(perf_explain_refusal(EACCES, debian), "sysctl kernel.perf_event_paranoid=2");
    assert_fails(perf_explain_refusal(EMFILE, debian), "ulimit -n");
    assert_fails(perf_explain_refusal(EACCES, usual), "SELinux");
    assert_fails(perf_explain_refusal(EPERM, container), "seccomp");
    assert_fails(perf_explain_system_refusal(EACCES, debian), "perf_event_paranoid=0");
}

// Whole, these stacks would fill the queue three times over.
TEST(deep_stacks_pass_through_the_feed_unchanged_and_none_is_lost)
{
    AUTO_FREE struct raw_frame *frames = new_array(struct raw_frame, DEPTH);
    struct random random = { 1 };
    struct feed *feed = feed_create();
    uint64_t checksum = 0;
    for (int i = 0; i < 300; i++) {
        size_t start = random_below(&random, 100);
        frames[start + random_below(&random, 200)].address = random_next(&random);
        struct raw_sample sample = { .tid = i % 3, .frames = frames + start };
        sample.depth = i % 50 ? DEPTH - start : 5;
        feed_sample(feed, &sample);
        checksum = add_frames(checksum, &sample);
        if (i % 100 == 1)
            feed_task(feed, &(struct task_event){ TASK_ENDED, .tid = sample.tid });
    }
    struct heard heard = hear_all(feed);
    assert_int_equal(heard.lost, 0);
    assert_int_equal(heard.checksum, checksum);
}

TEST(the_duration_counts_only_time_that_is_collected)
{
    struct timetable timetable = timetable_begin((struct timetable_options){ 10, 50, false }, 100);
    assert_false(timetable_wants(&timetable, 109));
    assert_int_equal(timetable_next_change(&timetable), 110);
    timetable_switch(&timetable, true, 110);
    timetable_request(&timetable, false, 130);
    timetable_switch(&timetable, false, 130);
    assert_int_equal(timetable_next_change(&timetable), TIMETABLE_NEVER);
    timetable_request(&timetable, true, 500);
    timetable_switch(&timetable, true, 500);
    assert_int_equal(timetable_next_change(&timetable), 530);
    assert_true(timetable_wants(&timetable, 529));
    assert_false(timetable_wants(&timetable, 530));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_throttling_and_every_lost_record_is_counted),
        cmocka_unit_test(a_kernel_thread_s_stack_is_whole_and_its_last_sample_begins_no_new_thread),
        cmocka_unit_test(a_thread_outside_the_namespace_is_not_taken_for_idle),
        cmocka_unit_test(only_a_tree_is_admitted_even_when_an_id_is_used_again),
        cmocka_unit_test(a_thread_with_two_events_is_sampled_by_one),
        cmocka_unit_test(a_strict_paranoid_level_is_named_with_the_level_that_would_do),
        cmocka_unit_test(deep_stacks_pass_through_the_feed_unchanged_and_none_is_lost),
        cmocka_unit_test(the_duration_counts_only_time_that_is_collected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
