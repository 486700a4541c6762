#include "simulate/models/metrics.h"

#include "simulate/models/geometry.h"

#define FETCH (1u << SITE_FETCH)
#define READ (1u << SITE_READ)
#define WRITE (1u << SITE_WRITE)
#define CONDITIONAL (1u << SITE_CONDITIONAL)
#define INDIRECT (1u << SITE_INDIRECT)
#define DATA (READ | WRITE)

// In place of a counter.
#define EXECUTIONS SITE_COUNTERS
#define INVALIDATIONS (SITE_COUNTERS + 1)

struct metric_source {
    const char *name;
    uint32_t model; // 0 if it needs none
    uint32_t roles;
    uint32_t counter;
};

static const struct metric_source sources[] = {
    { "Ir", 0, FETCH, EXECUTIONS },
    { "I1mr", MODEL_CACHE, FETCH, SITE_L1_MISSES },
    { "ILmr", MODEL_CACHE, FETCH, SITE_LL_MISSES },
    { "Dr", 0, READ, EXECUTIONS },
    { "D1mr", MODEL_CACHE, READ, SITE_L1_MISSES },
    { "DLmr", MODEL_CACHE, READ, SITE_LL_MISSES },
    { "Dw", 0, WRITE, EXECUTIONS },
    { "D1mw", MODEL_CACHE, WRITE, SITE_L1_MISSES },
    { "DLmw", MODEL_CACHE, WRITE, SITE_LL_MISSES },
    { "Bc", MODEL_BRANCH, CONDITIONAL, EXECUTIONS },
    { "Bcm", MODEL_BRANCH, CONDITIONAL, SITE_MISPREDICTIONS },
    { "Bi", MODEL_BRANCH, INDIRECT, EXECUTIONS },
    { "Bim", MODEL_BRANCH, INDIRECT, SITE_MISPREDICTIONS },
    { "I2mr", MODEL_CACHE, FETCH, SITE_L2_MISSES },
    { "D2mr", MODEL_CACHE, READ, SITE_L2_MISSES },
    { "D2mw", MODEL_CACHE, WRITE, SITE_L2_MISSES },
    { "misaligned", MODEL_CACHE, DATA, SITE_MISALIGNED },
    { "itlb_misses", MODEL_TLB, FETCH, SITE_TLB1_MISSES },
    { "itlb2_misses", MODEL_TLB, FETCH, SITE_TLB2_MISSES },
    { "dtlb1_misses", MODEL_TLB, DATA, SITE_TLB1_MISSES },
    { "dtlb2_misses", MODEL_TLB, DATA, SITE_TLB2_MISSES },
    { "invalidations", MODEL_SHARING, DATA, INVALIDATIONS },
    { "true_sharing", MODEL_SHARING, DATA, SITE_TRUE_SHARING },
    { "false_sharing", MODEL_SHARING, DATA, SITE_FALSE_SHARING },
    { "compulsory", MODEL_LOCALITY, DATA, SITE_COMPULSORY },
    { "capacity", MODEL_LOCALITY, DATA, SITE_CAPACITY },
    { "conflict", MODEL_LOCALITY, DATA, SITE_CONFLICT },
    { "bytes_fetched", MODEL_LOCALITY, DATA, SITE_BYTES_FETCHED },
    { "bytes_used", MODEL_LOCALITY, DATA, SITE_BYTES_USED },
    { "reuses", MODEL_LOCALITY, DATA, SITE_REUSES },
    { "reuse_bits", MODEL_LOCALITY, DATA, SITE_REUSE_BITS },
};

static bool is_counted(const struct metric_source *source, const struct models_plan *plan)
{
    const struct models_config *config = &plan->config;
    if (source->counter == SITE_COMPULSORY && plan->is_windowed)
        return false;
    if (source->counter == SITE_L2_MISSES && !config->caches[CACHE_L2].sets)
        return false;
    return !source->model || config->models & source->model;
}

static void add_metric(struct models_metrics *metrics, const struct metric_source *source)
{
    struct run_metric metric = { .name = source->name, .unit = "count", .basis = metrics->basis };
    metric.has_callers = metrics->has_callers;
    uint32_t id = run_writer_intern(metrics->writer, RUN_METRICS, &metric);
    for (size_t role = 0; role < SITE_ROLES; role++) {
        if (!(source->roles & 1u << role))
            continue;
        if (source->counter == EXECUTIONS)
            metrics->executions[role] = id;
        else if (source->counter == INVALIDATIONS)
            metrics->invalidations = id;
        else
            metrics->counters[role][source->counter] = id;
    }
}

static void describe_caches(const struct models_plan *plan, struct run_writer *writer)
{
    for (size_t level = 0; level < CACHE_LEVELS; level++) {
        struct level_shape shape = plan->config.caches[level];
        struct run_geometry cache = { geometry_cache_names[level], shape.sets, shape.ways,
                                      1u << shape.line_shift, plan->guessed_caches >> level & 1 };
        if (shape.sets)
            run_writer_add(writer, RUN_GEOMETRIES, &cache);
        if (cache.is_assumed && !plan->is_windowed)
            run_writer_note(writer,
                            "This machine does not describe its %s cache, so a typical one was "
                            "simulated. Give yours with --%s=SIZE,WAYS,LINE.",
                            cache.level, cache.level);
    }
}

static void describe_tlbs(const struct models_plan *plan, struct run_writer *writer)
{
    for (size_t level = 0; level < TLB_LEVELS; level++) {
        struct level_shape shape = plan->config.tlbs[level];
        struct run_geometry tlb = { geometry_tlb_names[level], shape.sets, shape.ways,
                                    .is_assumed = plan->guessed_tlbs >> level & 1 };
        run_writer_add(writer, RUN_GEOMETRIES, &tlb);
    }
}

void models_metrics_init(struct models_metrics *metrics, const struct models_plan *plan,
                         struct run_writer *writer)
{
    *metrics = (struct models_metrics){ .writer = writer };
    metrics->has_callers = plan->config.models & MODEL_CALLS;
    metrics->basis = plan->is_windowed ? BASIS_WINDOWED : BASIS_SIMULATED;
    array_foreach (source, sources) {
        if (is_counted(source, plan))
            add_metric(metrics, source);
    }
    if (plan->config.models & MODEL_CACHE)
        describe_caches(plan, writer);
    if (plan->config.models & MODEL_TLB)
        describe_tlbs(plan, writer);
}

static void charge(const struct models_metrics *metrics, uint32_t context, uint32_t metric,
                   uint64_t amount)
{
    struct run_total cost = { .context = context, .metric = metric, .amount = (int64_t)amount };
    if (metric && amount)
        run_writer_cost(metrics->writer, &cost);
}

void models_metrics_write(const struct models_metrics *metrics, enum site_role role, uint32_t frame,
                          uint32_t context, const struct site_counts *counts)
{
    for (size_t counter = 0; counter < SITE_COUNTERS; counter++)
        charge(metrics, context, metrics->counters[role][counter], counts->counts[counter]);
    charge(metrics, context, metrics->invalidations,
           counts->counts[SITE_TRUE_SHARING] + counts->counts[SITE_FALSE_SHARING]);
    if (counts->stride_kind != STRIDE_UNKNOWN) {
        int64_t bytes = counts->stride_kind == STRIDE_REGULAR ? counts->stride : RUN_UNKNOWN;
        int64_t steps = (int64_t)1 << (63 - __builtin_clzll(counts->steps));
        struct run_stride stride = { frame, bytes, steps };
        run_writer_intern(metrics->writer, RUN_STRIDES, &stride);
    }
}
