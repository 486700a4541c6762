// What replay makes of timings, on processors that are made up.
#include "measure/replay/costs.h"
#include "unit.h"

#define PENALTY 20
#define EMPTY 50

static uint32_t capacity;

// A predictor that remembers the first `capacity` branches of the last path.
static double time_branches(const uint8_t *outcomes, uint32_t count)
{
    static uint8_t last[1024];
    double ticks = count;
    for (uint32_t i = 0; i < count; i++)
        ticks += PENALTY * (outcomes[i] != (i < capacity ? last[i] : i % 2));
    memcpy(last, outcomes, count);
    return ticks;
}

TEST(a_predictor_is_measured)
{
    capacity = 512;
    struct predictor_profile profile = predictor_measure(time_branches);
    assert_true(predictor_learns_enough(profile));
    assert_int_equal(profile.capacity, 128);
    assert_float_equal(profile.penalty, PENALTY, 1);
    capacity = 40;
    assert_false(predictor_learns_enough(predictor_measure(time_branches)));
}

static struct replay_timing timed(uint32_t first, uint32_t learnt)
{
    return (struct replay_timing){ .outcome = REPLAY_TIMED,
                                   .first = first + EMPTY,
                                   .learnt = learnt + EMPTY,
                                   .empty = EMPTY,
                                   .clock = REPLAY_CLOCK_CYCLES };
}

// Of 10,000 ticks, 4,000 go to memory, 2,000 to branches, 1,000 to fetching and 3,000 to the core.
static struct window usual_window(void)
{
    struct window window = { .mispredictions = 50, .lines.count = 100 };
    window.timings[REPLAY_AS_IT_COMES] = timed(10000, 3000);
    window.timings[REPLAY_FETCHED] = timed(6000, 3000);
    window.timings[REPLAY_COLD_CODE] = timed(6500, 3000);
    window.timings[REPLAY_COLD_CODE].learnt_cold = 4500 + EMPTY;
    return window;
}

static const struct predictor_profile strong = { 256, PENALTY };

static void check_shares(const struct window *window, struct predictor_profile predictor,
                         const double expected[CAUSE_COUNT])
{
    struct window_costs costs;
    assert_null(window_costs(window, predictor, &costs));
    for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
        assert_float_equal(costs.shares[cause], expected[cause], 1e-6);
}

TEST(the_differences_are_the_costs)
{
    struct window window = usual_window();
    check_shares(&window, strong, (double[]){ 0.4, 0.2, 0.1, 0.3 });
}

TEST(a_weak_predictors_mispredictions_are_priced)
{
    struct window window = usual_window();
    check_shares(&window, (struct predictor_profile){ 0, PENALTY },
                 (double[]){ 0.4, 0.1, 0.1, 0.4 });
}

TEST(a_hooks_cost_is_taken_off)
{
    struct window window = usual_window();
    window.timings[REPLAY_AS_IT_COMES].detoured = 4000 + EMPTY;
    check_shares(&window, strong, (double[]){ 4.0 / 9, 2.0 / 9, 1.0 / 9, 2.0 / 9 });
}

TEST(what_other_threads_add_is_memory_unless_they_share_the_core)
{
    struct window window = usual_window();
    window.contention = (struct contention){ .code = 2, .core = 1 };
    check_shares(&window, strong, (double[]){ 0.7, 0.1, 0.05, 0.15 });
    window.contention = (struct contention){ .code = 1.25, .core = 2 };
    check_shares(&window, strong, (double[]){ 0.32, 0.16, 0.08, 0.44 });
}

TEST(a_window_that_went_wrong_in_any_trial_is_dropped)
{
    const enum replay_outcome outcomes[] = { REPLAY_UNREACHED, REPLAY_DIVERGED,
                                             REPLAY_INTERRUPTED };
    struct window_costs costs;
    for (unsigned treatment = 0; treatment <= REPLAY_AS_IT_COMES; treatment++) {
        array_foreach (outcome, outcomes) {
            struct window window = usual_window();
            window.timings[treatment].outcome = *outcome;
            assert_non_null(window_costs(&window, strong, &costs));
        }
        struct window window = usual_window();
        window.timings[treatment].first = 1000000; // the host took the CPU away
        assert_non_null(window_costs(&window, strong, &costs));
    }
}

TEST(a_window_that_ran_as_it_comes_on_a_busy_core_is_dropped)
{
    struct window window = usual_window();
    window.timings[REPLAY_AS_IT_COMES] = timed(20000, 5000);
    assert_ptr_equal(window_costs(&window, strong, &(struct window_costs){ 0 }),
                     window_was_disturbed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_predictor_is_measured),
        cmocka_unit_test(the_differences_are_the_costs),
        cmocka_unit_test(a_weak_predictors_mispredictions_are_priced),
        cmocka_unit_test(a_hooks_cost_is_taken_off),
        cmocka_unit_test(what_other_threads_add_is_memory_unless_they_share_the_core),
        cmocka_unit_test(a_window_that_went_wrong_in_any_trial_is_dropped),
        cmocka_unit_test(a_window_that_ran_as_it_comes_on_a_busy_core_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
