#include <math.h>

#include "base/map.h"
#include "models_fixture.h"
#include "runtime/models/reuse.h"
#include "unit.h"

#define BASE 0x7f0000000000

static void sweep(struct bench *bench, int passes, uint64_t count, int64_t stride)
{
    bench_init(bench, bench_plan((struct models_options){ .models = "locality" }));
    for (uint64_t i = 0; i < passes * count; i++)
        bench_load(bench, 1, BASE + i % count * stride, 8);
}

static double reuse_bytes(struct bench *bench)
{
    double reuses = bench_count(bench, 1, SITE_REUSES);
    return exp2(bench_count(bench, 1, SITE_REUSE_BITS) / reuses / 256);
}

TEST(a_column_that_falls_in_one_set_conflicts)
{
    AUTO(bench_deinit) struct bench bench;
    sweep(&bench, 10, 20, -4096);
    assert_int_equal(bench_count(&bench, 1, SITE_COMPULSORY), 20);
    assert_int_equal(bench_count(&bench, 1, SITE_CONFLICT), 180);
    assert_int_equal(bench_count(&bench, 1, SITE_BYTES_FETCHED), 200 * 64);
    assert_int_equal(bench_count(&bench, 1, SITE_BYTES_USED), 200 * 8);
    assert_float_equal(reuse_bytes(&bench), 20 * 64, 20);
    assert_int_equal(bench.sites[1].stride_kind, STRIDE_REGULAR);
    assert_int_equal(bench.sites[1].stride, -4096);
}

TEST(an_array_that_is_too_large_lacks_capacity_and_its_size_is_its_reuse_distance)
{
    static const uint64_t sizes[] = { 96 * KIB, 768 * KIB, 12 * MIB };
    array_foreach (size, sizes) {
        AUTO(bench_deinit) struct bench bench;
        sweep(&bench, 3, *size / 32, 32);
        assert_int_equal(bench_count(&bench, 1, SITE_COMPULSORY), *size / 64);
        assert_int_equal(bench_count(&bench, 1, SITE_CAPACITY), 2 * *size / 64);
        assert_int_equal(bench_count(&bench, 1, SITE_BYTES_USED), 3 * *size / 4);
        bool is_exact = *size / 64 < REUSE_DEPTH;
        assert_float_equal(reuse_bytes(&bench) / *size, 1, is_exact ? 0.015 : 0.12);
    }
}

TEST(the_kinds_of_miss_equal_their_definitions)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench,
               bench_plan((struct models_options){ "locality", .caches[CACHE_D1] = "3072,4,64" }));
    AUTO(naive_cache_deinit)
    struct naive_cache real = naive_cache_with((struct level_shape){ 12, 4, 6 });
    AUTO(naive_cache_deinit)
    struct naive_cache full = naive_cache_with((struct level_shape){ 1, 48, 6 });
    AUTO(id_map_deinit) struct id_map seen = { 0 };
    struct random random = { 1 };
    uint64_t expected[SITE_COUNTERS] = { 0 };
    for (int i = 0; i < 200000; i++) {
        uint64_t address = BASE + 8 * random_below(&random, 64 << random_below(&random, 16));
        bench_load(&bench, 1, address, 8);
        bool is_new;
        id_map_get(&seen, address / 64, &is_new);
        bool always_misses = naive_cache_misses(&full, address, 8);
        if (naive_cache_misses(&real, address, 8))
            expected[is_new ? SITE_COMPULSORY : always_misses ? SITE_CAPACITY : SITE_CONFLICT]++;
    }
    uint64_t sum = 0;
    for (enum site_counter kind = SITE_COMPULSORY; kind <= SITE_CONFLICT; kind++) {
        assert_int_equal(bench_count(&bench, 1, kind), expected[kind]);
        sum += expected[kind];
    }
    assert_int_equal(bench_count(&bench, 1, SITE_L1_MISSES), sum);
    assert_int_equal(bench.sites[1].stride_kind, STRIDE_IRREGULAR);
}

TEST(reuse_distances_equal_places_in_a_list)
{
    AUTO_FREE struct reuse_stack *stack = new_object(struct reuse_stack);
    AUTO_VEC struct u64_vec list = { 0 }; // most recent last
    struct random random = { 1 };
    for (int i = 0; i < 3 * REUSE_TICKS; i++) {
        uint64_t depth = random_below(&random, (uint64_t)1 << random_below(&random, 16));
        bool is_new = depth >= list.count || random_below(&random, 3) == 0;
        uint64_t line = is_new ? (uint64_t)i : list.items[list.count - 1 - depth];
        if (!is_new) {
            uint64_t *place = &list.items[--list.count - depth];
            memmove(place, place + 1, depth * sizeof *place);
        }
        vec_push(&list, line);
        uint32_t distance = reuse_stack_use(stack, line, true);
        if (is_new || depth < REUSE_DEPTH || distance != REUSE_FORGOTTEN)
            assert_int_equal(distance, is_new ? REUSE_FORGOTTEN : depth);
    }
}

TEST(bytes_used_go_to_the_access_that_fetched_the_line)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench, bench_plan((struct models_options){ .models = "locality" }));
    bench_load(&bench, 1, BASE, 8);
    bench_store(&bench, 2, BASE + 4, 8);
    bench_load(&bench, 3, BASE + 60, 8);
    assert_int_equal(bench_count(&bench, 1, SITE_BYTES_USED), 16);
    assert_int_equal(bench_count(&bench, 2, SITE_BYTES_USED), 0);
    assert_int_equal(bench_count(&bench, 3, SITE_BYTES_USED), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_that_falls_in_one_set_conflicts),
        cmocka_unit_test(
            an_array_that_is_too_large_lacks_capacity_and_its_size_is_its_reuse_distance),
        cmocka_unit_test(the_kinds_of_miss_equal_their_definitions),
        cmocka_unit_test(reuse_distances_equal_places_in_a_list),
        cmocka_unit_test(bytes_used_go_to_the_access_that_fetched_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
