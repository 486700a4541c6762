#include <math.h>

#include "analyze/footprint.h"
#include "base/random.h"
#include "unit.h"

// Samples fall evenly on `arrays` arrays that lie far apart, on every `step`th line.
static double estimate(size_t samples, uint64_t arrays, uint64_t lines, uint64_t step)
{
    struct random random = { samples };
    AUTO_VEC struct u64_vec seen = { 0 };
    while (seen.count < samples)
        vec_push(&seen,
                 (random_below(&random, arrays) << 40) + step * random_below(&random, lines));
    return footprint_of_lines(&seen) / 64;
}

TEST(arrays_are_sized_from_many_samples_or_few)
{
    assert_in_range(estimate(2000, 2, 100, 1), 190, 210);
    assert_in_range(estimate(2000, 3, 1000000, 1), 2500000, 3100000);
    assert_in_range(estimate(20, 2, 1000000, 1), 1000000, 2500000);
}

TEST(a_few_lines_far_apart_are_few)
{
    assert_in_range(estimate(2000, 1, 100, 5000), 100, 110);
}

TEST(too_few_samples_say_nothing)
{
    assert_true(isnan(estimate(3, 1, 100, 1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_are_sized_from_many_samples_or_few),
        cmocka_unit_test(a_few_lines_far_apart_are_few),
        cmocka_unit_test(too_few_samples_say_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
