#include "models_fixture.h"
#include "simulate/models/geometry.h"
#include "unit.h"

#define BASE 0x7f0000000000

static void need_extensions(unsigned extensions, const char *name)
{
    if ((topology_of_host()->extensions & extensions) != extensions) {
        print_message("this processor has no %s\n", name);
        skip();
    }
}

TEST(the_plain_drain_equals_naive_caches)
{
    assert_drain_is_like_naive(DRAIN_PLAIN, NULL);
}

TEST(the_avx2_drain_equals_naive_caches)
{
    need_extensions(EXTENSION_AVX2 | EXTENSION_BMI2, "AVX2");
    assert_drain_is_like_naive(DRAIN_AVX2, NULL);
}

TEST(the_avx512_drain_equals_naive_caches)
{
    need_extensions(EXTENSION_AVX512 | EXTENSION_BMI2, "AVX-512");
    assert_drain_is_like_naive(DRAIN_AVX512, NULL);
}

static uint64_t misses_when_alternating(const char *d1)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench, bench_plan((struct models_options){ .caches = { d1, d1 } }));
    for (uint64_t i = 0; i < 1000; i++)
        bench_load(&bench, 1, BASE + i % 2 * 1024, 4);
    return bench_count(&bench, 1, SITE_L1_MISSES);
}

TEST(two_lines_of_one_set_need_two_ways)
{
    assert_int_equal(misses_when_alternating("1024,1,32"), 1000);
    assert_int_equal(misses_when_alternating("1024,2,32"), 2);
}

TEST(a_fetch_that_is_known_to_miss_goes_to_the_next_level)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench, bench_plan((struct models_options){ 0 }));
    for (uint64_t i = 0; i < 100; i++)
        bench_enter(&bench, BASE + i % 2 * 4096, trace_fetch_tag(1, 1) | TRACE_MISSED_FETCH);
    assert_int_equal(bench_count(&bench, 1, SITE_L1_MISSES), 100);
    assert_int_equal(bench_count(&bench, 1, SITE_L2_MISSES), 2);
}

TEST(threads_share_the_last_level_alone)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench, bench_plan((struct models_options){ 0 }));
    for (size_t thread = 0; thread < 3; thread++) {
        bench_switch_to(&bench, thread);
        bench_load(&bench, 1, BASE, 8);
    }
    assert_int_equal(bench_count(&bench, 1, SITE_L2_MISSES), 3);
    assert_int_equal(bench_count(&bench, 1, SITE_LL_MISSES), 1);
}

TEST(a_muted_thread_warms_the_caches_and_counts_nothing)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench, bench_plan((struct models_options){ .models = "tlb,locality" }));
    uint8_t *is_muted = (uint8_t *)bench.threads[0] + MODELS_MUTED_OFFSET;
    *is_muted = true;
    bench_load(&bench, 1, BASE + 1, 8);
    bench_drain(&bench);
    *is_muted = false;
    bench_load(&bench, 1, BASE + 16, 8);
    for (enum site_counter counter = 0; counter < SITE_COUNTERS; counter++)
        assert_int_equal(bench_count(&bench, 1, counter), 0);
}

#define EACH_VECTOR(text) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" text "\n.endr\n"

TEST(a_drain_preserves_the_vector_registers)
{
    need_extensions(EXTENSION_AVX2, "AVX2");
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench, bench_plan((struct models_options){ .models = "branch,tlb,locality" }));
    struct random random = { 1 };
    uint64_t before[16 * 4];
    uint64_t after[16 * 4] = { 0 };
    array_foreach (word, before) {
        *word = random_next(&random);
        bench_load(&bench, 1, *word >> 17, 8);
    }
    void *thread = bench.threads[0];
    uint64_t first = 0, end = bench.pending;
    // clang-format off
    __asm__ volatile(EACH_VECTOR("vmovdqu 32*\\n(%[before]), %%ymm\\n")
                     "sub $128, %%rsp; call *%[code]; add $128, %%rsp\n"
                     EACH_VECTOR("vmovdqu %%ymm\\n, 32*\\n(%[after])")
                     "vzeroupper"
                     : "+D"(thread), "+S"(first), "+d"(end)
                     : [before] "r"(before), [after] "r"(after), [code] "r"(bench.code)
                     : "rax", "rcx", "r8", "r9", "r10", "r11", "memory", "cc",
                       "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    // clang-format on
    assert_memory_equal(after, before, sizeof before);
    bench.pending = 0;
    assert_true(bench_count(&bench, 1, SITE_L1_MISSES) == ARRAY_SIZE(before));
}

static struct error *plan_error(struct models_options options)
{
    struct models_plan plan;
    return models_plan_init(&options, &plan);
}

static void assert_d1_refused(const char *d1, const char *words)
{
    assert_fails(plan_error((struct models_options){ .caches[CACHE_D1] = d1 }), words);
}

TEST(an_impossible_geometry_says_which_number_is_wrong)
{
    assert_d1_refused("32768,8,48", "--D1=32768,8,48: the line size, 48,");
    assert_d1_refused("32768,0,64", "the number of ways, 0,");
    assert_d1_refused("256,8,64", "the size, 256, is less than one set");
    assert_d1_refused("33000,8,64", "The nearest that are: 32768 and 33280");
    assert_d1_refused("64G,8,64", "is more than can be simulated");
    static const char *const garbled[] = {
        "", "none", "32768,8", "32768,8,64,1", "-1,8,64", "32KB,8,64", "99999999999999999999,8,64"
    };
    array_foreach (text, garbled)
        assert_d1_refused(*text, "expected SIZE,WAYS,LINE");
    assert_fails(plan_error((struct models_options){ .tlbs[TLB_DATA] = "70,4" }),
                 "--DTLB=70,4: the number of entries, 70,");
}

TEST(options_choose_models)
{
    struct models_options options = { .cache_sim = "no", .branch_sim = "yes" };
    assert_int_equal(bench_plan(options).config.models, MODEL_BRANCH);
    options = (struct models_options){ .models = "sharing, calls" };
    assert_int_equal(bench_plan(options).config.models, MODEL_CACHE | MODEL_SHARING | MODEL_CALLS);
    options.cache_sim = "no";
    assert_fails(plan_error(options), "Drop --cache-sim=no");
    assert_fails(plan_error((struct models_options){ .models = "cache,tbl" }), "not 'tbl'");
    assert_fails(plan_error((struct models_options){ .branch_sim = "on" }), "takes no or yes");
}

TEST(the_hosts_geometry_may_have_two_levels_or_odd_sets_or_be_unknown)
{
    struct topology host = {
        .caches = { { 48 * KIB, 12, 64, 1 }, { MIB, 16, 64, 1 }, { 36608 * KIB, 11, 64, 1 } },
        .levels = 3,
    };
    struct level_shape shape;
    assert_false(geometry_of_host(&host, CACHE_I1, &shape));
    assert_true(geometry_of_host(&host, CACHE_D1, &shape) && shape.sets == 64);
    assert_true(geometry_of_host(&host, CACHE_L2, &shape) && shape.sets == 1024);
    assert_true(geometry_of_host(&host, CACHE_LL, &shape) && shape.sets == 53248);
    host.levels = 2;
    assert_true(geometry_of_host(&host, CACHE_L2, &shape) && shape.sets == 0);
    assert_true(geometry_of_host(&host, CACHE_LL, &shape) && shape.sets == 1024);
    host.levels = 1;
    assert_false(geometry_of_host(&host, CACHE_LL, &shape));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plain_drain_equals_naive_caches),
        cmocka_unit_test(the_avx2_drain_equals_naive_caches),
        cmocka_unit_test(the_avx512_drain_equals_naive_caches),
        cmocka_unit_test(two_lines_of_one_set_need_two_ways),
        cmocka_unit_test(a_fetch_that_is_known_to_miss_goes_to_the_next_level),
        cmocka_unit_test(threads_share_the_last_level_alone),
        cmocka_unit_test(a_muted_thread_warms_the_caches_and_counts_nothing),
        cmocka_unit_test(a_drain_preserves_the_vector_registers),
        cmocka_unit_test(an_impossible_geometry_says_which_number_is_wrong),
        cmocka_unit_test(options_choose_models),
        cmocka_unit_test(the_hosts_geometry_may_have_two_levels_or_odd_sets_or_be_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
