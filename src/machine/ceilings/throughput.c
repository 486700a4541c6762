// Measures rates: bandwidth and flops.
#include "machine/ceilings/kernels.h"
#include "machine/ceilings/probe.h"

// A round that is timed by the pool is long beside the skew in its members' starts.
#define LEAST_ROUND_BYTES (32 * MIB)
#define FLOPS_ITERATIONS 20000

// The stopwatch's short rounds suit sweeps up to this size.
#define LONGEST_SHORT_SWEEP (2 * MIB)

static struct reading rate_of(struct timing timing, double amount, unsigned cores)
{
    return (struct reading){ cores * amount / timing.ns, amount / timing.cycles, false };
}

static struct reading time_with_worker_pool(const struct probe_state *probe_state,
                                            struct pool_job job, void *shared_data, double amount)
{
    AUTO_FREE struct pool_worker *members = new_array(struct pool_worker, job.member_count);
    for (size_t i = 0; i < job.member_count; i++)
        members[i] = (struct pool_worker){ probe_state->plan->cpus.items[i],
                                           shared_data ?: &probe_state->areas[i] };
    job.members = members;
    struct timing timing;
    if (!worker_pool_time(&job, &timing))
        return NO_READING;
    struct reading reading = rate_of(timing, amount, (unsigned)job.member_count);
    reading.is_disturbed = timing.is_noisy;
    return reading;
}

// The first to touch a page decides its NUMA node. Not with zeros, which some processors do not
// write back.
static void fill_area(void *data)
{
    struct stream_area *area = data;
    for (; area->filled < area->size; area->filled += sizeof(double))
        *(double *)(area->bytes + area->filled) = 1;
}

// Maps at once the most that the core will need, of which only `size` is to be touched for now.
static bool reserve_area(struct probe_state *probe_state, unsigned core, size_t size)
{
    struct stream_area *area = &probe_state->areas[core];
    if (!area->bytes) {
        size_t largest = 0;
        vec_foreach (ceiling, &probe_state->plan->ceilings)
            if (ceiling->key.cores > core)
                largest = MAX(largest, ceiling->working_set);
        area->bytes = probe_map(largest + KERNEL_SLACK, true);
    }
    area->size = MAX(area->size, size + KERNEL_SLACK);
    return area->bytes;
}

struct reading probe_bandwidth(struct probe_state *probe_state,
                               const struct planned_ceiling *ceiling)
{
    unsigned cores = ceiling->key.cores;
    for (unsigned core = 0; core < cores; core++)
        if (!reserve_area(probe_state, core, ceiling->working_set))
            return NO_READING;
    AUTO(assembly_deinit) struct assembly code = { 0 };
    double bytes =
        kernel_emit_stream(&code, ceiling->key, ceiling->working_set, probe_state->extensions);
    if (!succeeded(assembly_load(&code)))
        return NO_READING;

    if (cores == 1 && ceiling->working_set <= LONGEST_SHORT_SWEEP) {
        fill_area(probe_state->areas);
        return rate_of(stopwatch_measure(code.entry, probe_state->areas, NULL), bytes, 1);
    }
    struct pool_job job = {
        .code = code.entry,
        .prepare = fill_area,
        .iterations = howmany(LEAST_ROUND_BYTES, ceiling->working_set),
        .rounds = ceiling->key.level == LEVEL_MEMORY ? 1 : 3,
        .member_count = cores,
    };
    return time_with_worker_pool(probe_state, job, NULL, bytes);
}

struct reading probe_flops(struct probe_state *probe_state, const struct planned_ceiling *ceiling)
{
    AUTO(assembly_deinit) struct assembly code = { 0 };
    double flops = kernel_emit_flops(&code, ceiling->key, probe_state->extensions);
    if (!succeeded(assembly_load(&code)))
        return NO_READING;

    // Sums and products of ones never become subnormal.
    float singles[] = { [0 ... 15] = 1 };
    double doubles[] = { [0 ... 7] = 1 };
    void *ones = ceiling->key.element_bytes == sizeof(float) ? (void *)singles : doubles;
    if (ceiling->key.cores == 1)
        return rate_of(stopwatch_measure(code.entry, ones, NULL), flops, 1);
    struct pool_job job = { code.entry, NULL, FLOPS_ITERATIONS, 5, NULL, ceiling->key.cores };
    return time_with_worker_pool(probe_state, job, ones, flops);
}
