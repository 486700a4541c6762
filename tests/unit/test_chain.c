#include "base/random.h"
#include "record/perf/chain.h"
#include "unit.h"

#define LOOK_INTERVAL 1000

// Shows the chain the stack root > caller > big, and asks about a sample just before the look.
static bool is_vouched_for(struct chain *chain, uint64_t time, uint64_t caller)
{
    struct link live[] = {
        { .sp = 800, .frame.address = caller },
        { .sp = 900, .frame.address = 1 },
    };
    struct link big = { .sp = 100, .frame.address = 2 };
    chain_begin_look(chain, time);
    chain_update(chain, 0, &(struct link_vec){ live, 2, 2 }, &(struct link_vec){ &big, 1, 1 });
    return chain_vouches_for(chain, 2, time - 1);
}

// The number of looks, from `*time` on, that pass before the caller is vouched for.
static unsigned looks_until_trust(struct chain *chain, uint64_t *time, uint64_t caller)
{
    unsigned looks = 0;
    while (looks < 100 && !is_vouched_for(chain, *time += LOOK_INTERVAL, caller))
        looks++;
    return looks;
}

TEST(trust_is_earned_at_first_and_again_after_a_change)
{
    AUTO(chain_deinit) struct chain chain = { 0 };
    uint64_t time = 0;
    assert_int_equal(looks_until_trust(&chain, &time, 'a'), 10);
    assert_int_equal(looks_until_trust(&chain, &time, 'a'), 0);
    assert_int_equal(looks_until_trust(&chain, &time, 'b'), 11);
}

TEST(a_long_time_unwatched_is_not_vouched_for)
{
    AUTO(chain_deinit) struct chain chain = { 0 };
    uint64_t time = 0;
    looks_until_trust(&chain, &time, 'a');
    assert_false(is_vouched_for(&chain, time + 3 * LOOK_INTERVAL, 'a'));
    assert_true(is_vouched_for(&chain, time + 4 * LOOK_INTERVAL, 'a'));
}

TEST(a_rare_other_caller_is_seldom_mistaken_whatever_its_share)
{
    struct random random = { 5 };
    for (uint64_t percent = 1; percent <= 50; percent++) {
        AUTO(chain_deinit) struct chain chain = { 0 };
        unsigned wrong = 0;
        for (uint64_t look = 1; look <= 10000; look++) {
            bool was_other = random_below(&random, 100) < percent;
            bool is_other = random_below(&random, 100) < percent;
            wrong +=
                is_vouched_for(&chain, look * LOOK_INTERVAL, is_other) && was_other != is_other;
        }
        assert_in_range(wrong, 0, 350);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trust_is_earned_at_first_and_again_after_a_change),
        cmocka_unit_test(a_long_time_unwatched_is_not_vouched_for),
        cmocka_unit_test(a_rare_other_caller_is_seldom_mistaken_whatever_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
