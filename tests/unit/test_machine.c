#include <math.h>
#include <signal.h>

#include "base/clock.h"
#include "base/random.h"
#include "machine/ceilings/kernels.h"
#include "machine/ceilings/verdict.h"
#include "machine/isolate.h"
#include "unit.h"

#define GIB ((uint64_t)1 << 30)

// Two sockets of eight cores with two threads each, and a last cache for each four cores.
static struct topology two_sockets(void)
{
    struct topology topology = {
        .extensions = EXTENSION_AVX | EXTENSION_FMA | EXTENSION_AVX512,
        .cores = 16,
        .caches = { { 32 * KIB, 8, 64, 16 }, { MIB, 16, 64, 16 }, { 32 * MIB, 16, 64, 4 } },
        .levels = 3,
    };
    for (unsigned number = 0; number < 32; number++) {
        unsigned core = number % 16;
        vec_push(&topology.cpus,
                 (struct topology_cpu){ number, core, core / 4, core / 8, true, true });
    }
    return topology;
}

static uint64_t planned_set(const struct ceilings_plan *plan, unsigned level, unsigned cores)
{
    struct ceiling_key key = { QUANTITY_BANDWIDTH, KERNEL_LOAD, level, 64, .cores = cores };
    vec_foreach (ceiling, &plan->ceilings)
        if (ceiling_keys_equal(ceiling->key, key))
            return ceiling->working_set;
    return 0;
}

TEST(a_plan_takes_one_thread_of_each_core_and_a_partner_of_each_kinship)
{
    struct topology topology = two_sockets();
    AUTO(ceilings_plan_deinit) struct ceilings_plan plan;
    ceilings_plan_init(&plan, &topology, 17, 8 * GIB);
    assert_int_equal(plan.cpus.count, 16);
    assert_int_equal(plan.cpus.items[0], 17);
    vec_foreach (cpu, &plan.cpus)
        assert_int_not_equal(*cpu, 1);
    assert_int_equal(plan.partners[KERNEL_SAME_CORE], 1);
    assert_int_equal(plan.partners[KERNEL_SAME_CACHE], 0);
    assert_int_equal(plan.partners[KERNEL_SAME_NODE], 4);
    assert_int_equal(plan.partners[KERNEL_OTHER_NODE], 8);
    vec_deinit(&topology.cpus);
}

TEST(working_sets_lie_within_their_level_and_past_the_one_below)
{
    struct topology topology = two_sockets();
    AUTO(ceilings_plan_deinit) struct ceilings_plan plan;
    ceilings_plan_init(&plan, &topology, 0, 8 * GIB);
    assert_int_equal(planned_set(&plan, 1, 1), 16 * KIB);
    assert_int_equal(planned_set(&plan, 2, 1), 256 * KIB);
    assert_int_equal(planned_set(&plan, 3, 1), 8 * MIB);
    assert_int_equal(planned_set(&plan, 3, 16), 4 * MIB);
    assert_int_equal(planned_set(&plan, LEVEL_MEMORY, 1), 128 * MIB);
    assert_int_equal(planned_set(&plan, LEVEL_MEMORY, 16), 512 * MIB / 16);
    vec_deinit(&topology.cpus);
}

TEST(a_level_that_cannot_be_told_from_another_is_not_planned)
{
    struct topology topology = two_sockets();
    topology.caches[2].size = 6 * MIB;
    AUTO(ceilings_plan_deinit) struct ceilings_plan plan;
    ceilings_plan_init(&plan, &topology, 0, 64 * MIB);
    assert_int_equal(planned_set(&plan, 3, 1), 3 * MIB);
    assert_int_equal(planned_set(&plan, 3, 16), 0);
    assert_int_equal(planned_set(&plan, LEVEL_MEMORY, 1), 0);
    assert_true(plan.lacks_memory);
    vec_deinit(&topology.cpus);
}

// A negative reading stands for one that was disturbed.
static struct ceiling judge(enum quantity quantity, const double *values, unsigned count)
{
    struct planned_ceiling planned = { .key = { quantity, .level = LEVEL_MEMORY } };
    struct reading_log log = { .count = count };
    for (unsigned i = 0; i < count; i++)
        log.readings[i] = (struct reading){ fabs(values[i]), fabs(values[i]), values[i] < 0 };
    return verdict_on(&planned, &log);
}

#define ASSERT_VERDICT(quantity, expected, noisy, ...)                        \
    do {                                                                      \
        const double values[] = { __VA_ARGS__ };                              \
        struct ceiling ceiling = judge(quantity, values, ARRAY_SIZE(values)); \
        assert_float_equal(ceiling.value, expected, 0);                       \
        assert_int_equal(ceiling.is_noisy, noisy);                            \
    } while (0)

TEST(the_best_reading_counts_and_is_steady_only_if_another_bears_it_out)
{
    ASSERT_VERDICT(QUANTITY_BANDWIDTH, 20, false, 10, 20, 19.5, 12);
    ASSERT_VERDICT(QUANTITY_BANDWIDTH, 20, true, 10, 20, 10, 10);
    ASSERT_VERDICT(QUANTITY_BANDWIDTH, 20, true, 20);
    ASSERT_VERDICT(QUANTITY_LATENCY, 90, false, 140, 90, 92);
    ASSERT_VERDICT(QUANTITY_MISPREDICTION, 5, false, 1, 5, 5.1, 4.9, 9);
    assert_true(isnan(judge(QUANTITY_BANDWIDTH, (const double[]){ NAN }, 1).value));
}

TEST(disturbed_readings_are_a_last_resort_and_never_steady)
{
    ASSERT_VERDICT(QUANTITY_BANDWIDTH, 10, true, -10, -10, -10);
    ASSERT_VERDICT(QUANTITY_BANDWIDTH, 10, false, -30, 10, 10);
}

TEST(every_kernel_can_be_encoded_whatever_this_processor_has)
{
    static const unsigned machines[] = {
        0,
        EXTENSION_AVX,
        EXTENSION_AVX | EXTENSION_FMA,
        EXTENSION_AVX | EXTENSION_FMA | EXTENSION_AVX512,
    };
    struct topology topology = two_sockets();
    array_foreach (extensions, machines) {
        topology.extensions = *extensions;
        AUTO(ceilings_plan_deinit) struct ceilings_plan plan;
        ceilings_plan_init(&plan, &topology, 0, 8 * GIB);
        vec_foreach (ceiling, &plan.ceilings) {
            AUTO(assembly_deinit) struct assembly code = { 0 };
            if (ceiling->key.quantity == QUANTITY_BANDWIDTH)
                kernel_emit_stream(&code, ceiling->key, ceiling->working_set, *extensions);
            else if (ceiling->key.quantity == QUANTITY_FLOPS)
                kernel_emit_flops(&code, ceiling->key, *extensions);
            assert_false(code.failed);
        }
    }
    vec_deinit(&topology.cpus);
}

static void assert_kernel_writes_its_share(struct ceiling_key key, uint64_t working_set,
                                           unsigned extensions)
{
    static const double arrays[] = { [KERNEL_STORE] = 1, [KERNEL_COPY] = 2, [KERNEL_TRIAD] = 3 };
    AUTO(assembly_deinit) struct assembly code = { 0 };
    double bytes = kernel_emit_stream(&code, key, working_set, extensions);
    assert_ok(assembly_load(&code));
    size_t count = (working_set + KERNEL_SLACK) / sizeof(double);
    double *elements = (double *)probe_map(count * sizeof(double), false);
    for (size_t i = 0; i < count; i++)
        elements[i] = (double)i + 0.5;
    // A store kernel stores the first vector, which would hide the change to that vector itself.
    size_t hidden = key.kernel == KERNEL_STORE && !key.misalignment ? key.vector_bytes : 0;
    ((timed_code *)code.entry)(1, &elements);

    size_t changed = 0;
    for (size_t i = 0; i < count; i++)
        changed += elements[i] != (double)i + 0.5;
    assert_int_equal(changed * sizeof(double) + hidden, bytes / arrays[key.kernel]);
    assert_in_range((uint64_t)bytes, working_set - 3 * 8 * 64, working_set);
}

TEST(a_stream_kernel_moves_the_bytes_that_it_claims)
{
    struct random random = { 1 };
    unsigned own = topology_of_host()->extensions;
    for (int trial = 0; trial < 40; trial++) {
        unsigned extensions = trial % 2 ? own : 0;
        unsigned width = 8U << random_below(&random, 4);
        struct ceiling_key key = {
            .kernel = KERNEL_STORE + random_below(&random, 3),
            .vector_bytes = MIN(width, extensions_vector_bytes(extensions)),
            .misalignment = UNALIGNED_OFFSET * random_below(&random, 2),
        };
        assert_kernel_writes_its_share(key, 8 * KIB + random_below(&random, 64 * KIB), extensions);
    }
}

static void count_then_raise(void *signal_number, void *results)
{
    ++*(int *)results;
    if (*(int *)signal_number)
        raise(*(int *)signal_number);
}

static void assert_isolated(int signal_number, uint64_t limit, int expected_ending)
{
    int count = 41, ending = -1;
    struct isolated job = { count_then_raise, &signal_number, &count, sizeof count, limit, NULL };
    assert_ok(isolate_run(&job, &ending));
    assert_int_equal(ending, expected_ending);
    if (ending != SIGALRM)
        assert_int_equal(count, 42);
}

TEST(an_isolated_crash_or_hang_costs_only_the_rest_of_the_work)
{
    assert_isolated(0, 60 * NS_PER_S, 0);
    assert_isolated(SIGILL, 60 * NS_PER_S, SIGILL);
    assert_isolated(SIGSTOP, 50 * NS_PER_MS, SIGALRM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_takes_one_thread_of_each_core_and_a_partner_of_each_kinship),
        cmocka_unit_test(working_sets_lie_within_their_level_and_past_the_one_below),
        cmocka_unit_test(a_level_that_cannot_be_told_from_another_is_not_planned),
        cmocka_unit_test(the_best_reading_counts_and_is_steady_only_if_another_bears_it_out),
        cmocka_unit_test(disturbed_readings_are_a_last_resort_and_never_steady),
        cmocka_unit_test(every_kernel_can_be_encoded_whatever_this_processor_has),
        cmocka_unit_test(a_stream_kernel_moves_the_bytes_that_it_claims),
        cmocka_unit_test(an_isolated_crash_or_hang_costs_only_the_rest_of_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
