#include "base/random.h"
#include "record/perf/chain.h"
#include "unit.h"

#define LOOK_INTERVAL 1000

// Shows the chain the stack root > caller > big, and claims it for a sample just before the look.
static struct chain_claim look(struct chain *chain, uint64_t time, uint64_t caller)
{
    struct link live[] = {
        { .sp = 800, .frame.address = caller },
        { .sp = 900, .frame.address = 1 },
    };
    struct link big = { .sp = 100, .frame.address = 2 };
    chain_begin_look(chain, time);
    chain_update(chain, 0, &(struct link_vec){ live, 2, 2 }, &(struct link_vec){ &big, 1, 1 });
    return chain_claim(chain, 2, time - 1);
}

static bool is_vouched_for(struct chain *chain, uint64_t time, uint64_t caller)
{
    struct chain_claim claim = look(chain, time, caller);
    return chain_judge(chain, &claim) == CHAIN_ACCEPTED;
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

TEST(later_looks_bear_out_all_but_the_samples_before_the_first)
{
    AUTO(chain_deinit) struct chain chain = { 0 };
    struct chain_claim first = look(&chain, LOOK_INTERVAL, 'a');
    uint64_t time = 2 * LOOK_INTERVAL;
    struct chain_claim second = look(&chain, time, 'a');
    assert_int_equal(chain_judge(&chain, &second), CHAIN_UNDECIDED);
    for (int i = 0; i < 20; i++)
        look(&chain, time += LOOK_INTERVAL, 'a');
    assert_int_equal(chain_judge(&chain, &first), CHAIN_REJECTED);
    assert_int_equal(chain_judge(&chain, &second), CHAIN_ACCEPTED);
    looks_until_trust(&chain, &time, 'b');
    assert_int_equal(chain_judge(&chain, &second), CHAIN_REJECTED);
}

// Of 10,000 samples, those that get the wrong caller if the other has this share of the time.
static unsigned count_mistakes(struct random *random, uint64_t percent)
{
    AUTO(chain_deinit) struct chain chain = { 0 };
    AUTO_VEC VEC(struct chain_claim) wrong = { 0 };
    unsigned mistakes = 0;
    for (uint64_t turn = 1; turn <= 10000; turn++) {
        bool was_other = random_below(random, 100) < percent;
        bool is_other = random_below(random, 100) < percent;
        struct chain_claim claim = look(&chain, turn * LOOK_INTERVAL, is_other);
        if (was_other != is_other)
            vec_push(&wrong, claim);
        for (size_t i = wrong.count; i-- > 0;) {
            enum chain_verdict verdict = chain_judge(&chain, &wrong.items[i]);
            mistakes += verdict == CHAIN_ACCEPTED;
            if (verdict != CHAIN_UNDECIDED)
                wrong.items[i] = wrong.items[--wrong.count];
        }
    }
    return mistakes;
}

TEST(a_rare_other_caller_is_seldom_mistaken_whatever_its_share)
{
    struct random random = { 5 };
    for (uint64_t percent = 1; percent <= 50; percent++)
        assert_in_range(count_mistakes(&random, percent), 0, 450);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trust_is_earned_at_first_and_again_after_a_change),
        cmocka_unit_test(a_long_time_unwatched_is_not_vouched_for),
        cmocka_unit_test(later_looks_bear_out_all_but_the_samples_before_the_first),
        cmocka_unit_test(a_rare_other_caller_is_seldom_mistaken_whatever_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
