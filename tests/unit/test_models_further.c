// The branch, TLB and sharing models.
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "models_fixture.h"
#include "unit.h"

#define BASE 0x7f0000000000
#define BRANCHES 20000

static void branch(struct bench *bench, uint32_t site, bool is_taken)
{
    bench_enter(bench, 0, trace_conditional_tag(site, is_taken));
}

static void init_with(struct bench *bench, const char *models)
{
    bench_init(bench, bench_plan((struct models_options){ .models = models }));
}

// Two-bit counters would miss every exit.
TEST(the_exit_of_a_loop_of_steady_length_is_learnt)
{
    static const uint32_t lengths[] = { 2, 3, 10, 50, 100 };
    array_foreach (length, lengths) {
        AUTO(bench_deinit) struct bench bench;
        init_with(&bench, "branch");
        for (uint32_t i = 1; i <= 1000 * *length; i++)
            branch(&bench, 1, i % *length);
        assert_in_range(bench_count(&bench, 1, SITE_MISPREDICTIONS), 1, 30);
    }
}

TEST(a_coin_is_not_predicted_but_a_branch_that_repeats_it_is)
{
    AUTO(bench_deinit) struct bench bench;
    init_with(&bench, "branch");
    struct random random = { 1 };
    for (int i = 0; i < BRANCHES; i++) {
        bool coin = random_below(&random, 2);
        branch(&bench, 1, coin);
        branch(&bench, 2, random_below(&random, 10));
        branch(&bench, 3, coin);
    }
    assert_in_range(bench_count(&bench, 1, SITE_MISPREDICTIONS), 0.48 * BRANCHES, 0.52 * BRANCHES);
    assert_in_range(bench_count(&bench, 2, SITE_MISPREDICTIONS), 0.09 * BRANCHES, 0.13 * BRANCHES);
    assert_in_range(bench_count(&bench, 3, SITE_MISPREDICTIONS), 1, 0.01 * BRANCHES);
}

TEST(an_interpreters_dispatch_is_learnt_unless_it_is_random)
{
    AUTO(bench_deinit) struct bench bench;
    init_with(&bench, "branch");
    static const uint64_t program[] = { 0, 1, 0, 2, 0, 1, 3, 3, 2, 0, 1 };
    struct random random = { 1 };
    for (size_t i = 0; i < BRANCHES; i++)
        bench_enter(&bench, BASE + 48 * program[i % ARRAY_SIZE(program)], trace_indirect_tag(1));
    for (size_t i = 0; i < BRANCHES; i++)
        bench_enter(&bench, BASE + 48 * random_below(&random, 4), trace_indirect_tag(2));
    assert_in_range(bench_count(&bench, 1, SITE_MISPREDICTIONS), 4, 50);
    assert_in_range(bench_count(&bench, 2, SITE_MISPREDICTIONS), 0.73 * BRANCHES, 0.77 * BRANCHES);
}

TEST(branches_among_accesses_leave_the_caches_alone)
{
    AUTO(bench_deinit) struct bench bench;
    init_with(&bench, "cache,branch");
    for (uint64_t i = 0; i < 8000; i++) {
        bench_load(&bench, 1, BASE + 8 * i, 8);
        bench_enter(&bench, 4096 * i, trace_conditional_tag(2, true));
    }
    assert_int_equal(bench_count(&bench, 1, SITE_L1_MISSES), 1000);
    assert_int_equal(bench_count(&bench, 2, SITE_L1_MISSES), 0);
}

TEST(the_tlbs_equal_naive_ones)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench,
               bench_plan((struct models_options){ "tlb", .tlbs = { "8,8", "24,4", "96,8" } }));
    AUTO(naive_cache_deinit)
    struct naive_cache code = naive_cache_with((struct level_shape){ 1, 8, 12 });
    AUTO(naive_cache_deinit)
    struct naive_cache data = naive_cache_with((struct level_shape){ 6, 4, 12 });
    AUTO(naive_cache_deinit)
    struct naive_cache second = naive_cache_with((struct level_shape){ 12, 8, 12 });
    struct random random = { 1 };
    uint64_t expected[3][2] = { 0 };
    for (int i = 0; i < 50000; i++) {
        uint32_t site = 1 + random_below(&random, 2);
        uint64_t address = BASE + 8 * random_below(&random, 1 + random_below(&random, 128 * 1024));
        bench_enter(&bench, address,
                    site == 1 ? trace_fetch_tag(1, 8) : trace_data_tag(2, 8, false));
        if (naive_cache_misses(site == 1 ? &code : &data, address, 8)) {
            expected[site][0]++;
            expected[site][1] += naive_cache_misses(&second, address, 8);
        }
    }
    for (uint32_t site = 1; site <= 2; site++) {
        assert_int_equal(bench_count(&bench, site, SITE_TLB1_MISSES), expected[site][0]);
        assert_int_equal(bench_count(&bench, site, SITE_TLB2_MISSES), expected[site][1]);
    }
}

static uint64_t walks_over_16_mib(const char *huge_pages, uint64_t start)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench, bench_plan((struct models_options){ "tlb", .huge_pages = huge_pages }));
    models_shared_find_huge_pages(&bench.plan, bench.shared, getpid());
    for (uint64_t offset = 0; offset < 16 * MIB; offset += 2048)
        bench_load(&bench, 1, start + offset, 8);
    return bench_count(&bench, 1, SITE_TLB2_MISSES);
}

TEST(a_huge_page_takes_one_entry)
{
    assert_int_equal(walks_over_16_mib("none", BASE), 4096);
    assert_int_equal(walks_over_16_mib("all", BASE), 8);
}

TEST(huge_pages_follow_the_programs_advice)
{
    AUTO(strbuf_deinit) struct strbuf setting = { 0 };
    if (!succeeded(file_read("/sys/kernel/mm/transparent_hugepage/enabled", KIB, &setting)) ||
        strstr(strbuf_text(&setting), "[never]") || prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0)) {
        print_message("transparent huge pages are off\n");
        skip();
    }
    char *memory = mmap(NULL, 18 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t start = roundup((uintptr_t)memory, 2 * MIB);
    assert_int_equal(madvise(memory, 18 * MIB, MADV_HUGEPAGE), 0);
    assert_int_equal(walks_over_16_mib("auto", start), 8);
    assert_int_equal(madvise(memory, 18 * MIB, MADV_NOHUGEPAGE), 0);
    assert_int_equal(walks_over_16_mib("auto", start), 4096);
    munmap(memory, 18 * MIB);
}

// Each thread in turn writes 8 bytes, `spacing` from the last's.
static void take_turns(struct bench *bench, size_t threads, uint64_t spacing)
{
    init_with(bench, "sharing");
    for (size_t turn = 0; turn < 100 * threads; turn++) {
        bench_switch_to(bench, turn % threads);
        for (int i = 0; i < 3; i++)
            bench_store(bench, 1, BASE + turn % threads * spacing, 8);
    }
}

static void assert_sharing(size_t threads, uint64_t spacing, uint64_t truly, uint64_t falsely)
{
    AUTO(bench_deinit) struct bench bench;
    take_turns(&bench, threads, spacing);
    assert_int_equal(bench_count(&bench, 1, SITE_TRUE_SHARING), truly);
    assert_int_equal(bench_count(&bench, 1, SITE_FALSE_SHARING), falsely);
    assert_int_equal(bench_count(&bench, 1, SITE_L2_MISSES), threads + truly + falsely);
}

TEST(true_sharing_is_told_from_false)
{
    assert_sharing(2, 0, 198, 0);
    assert_sharing(2, 8, 0, 198);
    assert_sharing(3, 8, 0, 297);
    assert_sharing(3, 64, 0, 0);
}

// Against the definition: each thread's copy has the bytes that others wrote since it was used.
TEST(sharing_equals_a_naive_protocol_while_threads_keep_coming_back)
{
    AUTO(bench_deinit) struct bench bench;
    init_with(&bench, "sharing");
    struct random random = { 1 };
    uint64_t stale[BENCH_THREADS] = { 0 };
    uint64_t expected[2] = { 0 };
    for (size_t turn = 0; turn < 30000; turn++) {
        size_t thread = turn % BENCH_THREADS;
        bench_switch_to(&bench, thread);
        for (uint64_t left = 1 + random_below(&random, 3); left; left--) {
            uint64_t word = random_below(&random, 8);
            bool is_store = random_below(&random, 4) == 0;
            bench_enter(&bench, BASE + 8 * word, trace_data_tag(1, 8, is_store));
            if (stale[thread] && turn >= BENCH_THREADS)
                expected[stale[thread] >> word & 1]++;
            for (size_t other = 0; other < BENCH_THREADS; other++)
                stale[other] = other == thread ? 0 : stale[other] | (uint64_t)is_store << word;
        }
    }
    assert_int_equal(bench_count(&bench, 1, SITE_FALSE_SHARING), expected[0]);
    assert_int_equal(bench_count(&bench, 1, SITE_TRUE_SHARING), expected[1]);
}

TEST(a_line_that_was_evicted_anyway_is_not_invalidated)
{
    AUTO(bench_deinit) struct bench bench;
    init_with(&bench, "sharing");
    bench_load(&bench, 1, BASE, 8);
    for (uint64_t i = 1; i <= 8; i++)
        bench_load(&bench, 2, BASE + i * 64 * KIB, 8);
    bench_switch_to(&bench, 1);
    bench_store(&bench, 2, BASE, 8);
    bench_switch_to(&bench, 0);
    bench_load(&bench, 1, BASE, 8);
    assert_int_equal(bench_count(&bench, 1, SITE_L2_MISSES), 2);
    assert_int_equal(bench_count(&bench, 1, SITE_TRUE_SHARING), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exit_of_a_loop_of_steady_length_is_learnt),
        cmocka_unit_test(a_coin_is_not_predicted_but_a_branch_that_repeats_it_is),
        cmocka_unit_test(an_interpreters_dispatch_is_learnt_unless_it_is_random),
        cmocka_unit_test(branches_among_accesses_leave_the_caches_alone),
        cmocka_unit_test(the_tlbs_equal_naive_ones),
        cmocka_unit_test(a_huge_page_takes_one_entry),
        cmocka_unit_test(huge_pages_follow_the_programs_advice),
        cmocka_unit_test(true_sharing_is_told_from_false),
        cmocka_unit_test(sharing_equals_a_naive_protocol_while_threads_keep_coming_back),
        cmocka_unit_test(a_line_that_was_evicted_anyway_is_not_invalidated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
