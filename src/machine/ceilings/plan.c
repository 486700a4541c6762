#include "machine/ceilings/plan.h"

#define MOST_STREAMS 64
#define FASTEST_STREAMS 8 // one alone seldom keeps enough lines in flight
#define SMALLEST_MEMORY_SET (128 * MIB)
#define USUAL_LARGEST_MEMORY_SET (512 * MIB)

struct planner {
    struct ceilings_plan *plan;
    const struct topology *topology;
    const struct topology_cpu *first;
    unsigned width;
    unsigned last_caches; // instances that the usable cores have between them
    uint64_t spare_memory;
};

static void add(const struct planner *planner, struct ceiling_key key, uint64_t working_set,
                bool is_quick)
{
    vec_push(&planner->plan->ceilings, (struct planned_ceiling){ key, working_set, is_quick });
}

static bool add_once(struct u32_vec *seen, uint32_t number)
{
    vec_foreach (known, seen)
        if (*known == number)
            return false;
    vec_push(seen, number);
    return true;
}

static void choose_cpus(struct planner *planner, unsigned first_cpu)
{
    AUTO_VEC struct u32_vec cores = { 0 };
    AUTO_VEC struct u32_vec caches = { 0 };
    vec_push(&planner->plan->cpus, first_cpu);
    vec_foreach (cpu, &planner->topology->cpus) {
        if (cpu->number == first_cpu) {
            planner->first = cpu;
            vec_push(&cores, cpu->core);
        }
    }
    vec_foreach (cpu, &planner->topology->cpus) {
        if (!cpu->is_usable)
            continue;
        add_once(&caches, cpu->last_cache);
        if (add_once(&cores, cpu->core))
            vec_push(&planner->plan->cpus, cpu->number);
    }
    planner->last_caches = MAX((unsigned)caches.count, 1);
}

// Four times the caches, so that they hold little of it; twice, where they are huge.
static uint64_t memory_set(const struct planner *planner, unsigned cores)
{
    const struct topology *topology = planner->topology;
    uint64_t cached = 0;
    for (unsigned level = 0; level < topology->levels; level++) {
        unsigned copies = level + 1 < topology->levels ? cores : MIN(cores, planner->last_caches);
        cached = MAX(cached, topology->caches[level].size * copies);
    }
    uint64_t wanted = MAX(MIN(4 * cached, USUAL_LARGEST_MEMORY_SET), SMALLEST_MEMORY_SET);
    uint64_t total = MAX(wanted, 2 * cached);
    if (total <= planner->spare_memory)
        return total / cores;
    planner->plan->lacks_memory = true;
    return 0;
}

// Well past the level below and well within this one. 0 if there is no such size, as when many
// cores share a last level that is no larger than their own caches.
static uint64_t working_set(const struct planner *planner, unsigned level, unsigned cores)
{
    if (level == LEVEL_MEMORY)
        return memory_set(planner, cores);
    const struct cache_shape *cache = &planner->topology->caches[level - 1];
    if (level == 1)
        return cache->size / 2;
    unsigned sharers = howmany(planner->topology->cores, MAX(cache->instances, 1));
    uint64_t share = cache->size / MAX(MIN(cores, sharers), 1);
    uint64_t below = cache[-1].size;
    uint64_t size = MIN(share / 2, 8 * below);
    return size >= 2 * below ? size : 0;
}

static void plan_level(const struct planner *planner, unsigned level, unsigned cores)
{
    uint64_t size = working_set(planner, level, cores);
    for (unsigned width = 8; size && width <= planner->width; width *= 2) {
        for (enum kernel kernel = KERNEL_LOAD; kernel <= KERNEL_TRIAD; kernel++) {
            struct ceiling_key key = { QUANTITY_BANDWIDTH, kernel, level, width, .cores = cores };
            bool is_roof = kernel == KERNEL_LOAD || kernel == KERNEL_TRIAD;
            add(planner, key, size, width == planner->width && (cores == 1 || is_roof));
            key.misalignment = UNALIGNED_OFFSET;
            if (width > UNALIGNED_OFFSET)
                add(planner, key, size, false);
        }
    }
}

static void plan_bandwidth(const struct planner *planner, unsigned cores)
{
    for (unsigned level = 1; level <= planner->topology->levels; level++)
        plan_level(planner, level, cores);
    plan_level(planner, LEVEL_MEMORY, cores);
}

static void plan_streams(const struct planner *planner)
{
    uint64_t size = working_set(planner, LEVEL_MEMORY, 1);
    struct ceiling_key key = { QUANTITY_BANDWIDTH, KERNEL_LOAD, LEVEL_MEMORY, planner->width,
                               .cores = 1 };
    for (key.streams = 2; size && key.streams <= MOST_STREAMS; key.streams *= 2)
        add(planner, key, size, key.streams == FASTEST_STREAMS);
}

static void plan_flops(const struct planner *planner, unsigned cores)
{
    enum kernel best = KERNEL_MULTIPLY_ADD;
    if (planner->topology->extensions & EXTENSION_FMA)
        best = KERNEL_FMA;
    for (enum kernel kernel = best; kernel <= KERNEL_MULTIPLY_ADD; kernel++) {
        for (unsigned element = 4; element <= 8; element *= 2) {
            for (unsigned width = element; width <= planner->width; width = MAX(2 * width, 16)) {
                struct ceiling_key key = { QUANTITY_FLOPS, kernel, .vector_bytes = width,
                                           .element_bytes = element, .cores = cores };
                add(planner, key, 0, kernel == best && (cores == 1 || width == planner->width));
            }
        }
    }
}

static void plan_latencies(const struct planner *planner)
{
    for (unsigned level = 1; level <= planner->topology->levels; level++) {
        uint64_t size = working_set(planner, level, 1);
        if (size)
            add(planner, (struct ceiling_key){ QUANTITY_LATENCY, .level = level }, size, true);
    }
    add(planner, (struct ceiling_key){ QUANTITY_LATENCY, .level = LEVEL_MEMORY }, 0, true);
    for (unsigned level = 1; level <= 2; level++) {
        add(planner, (struct ceiling_key){ QUANTITY_TLB_REACH, .level = level }, 0, true);
        add(planner, (struct ceiling_key){ QUANTITY_TLB_MISS, .level = level }, 0, true);
    }
    add(planner, (struct ceiling_key){ .quantity = QUANTITY_MISPREDICTION }, 0, true);
}

static enum kernel kinship(const struct topology_cpu *a, const struct topology_cpu *b)
{
    if (a->core == b->core)
        return KERNEL_SAME_CORE;
    if (a->node != b->node)
        return KERNEL_OTHER_NODE;
    return a->last_cache == b->last_cache ? KERNEL_SAME_CACHE : KERNEL_SAME_NODE;
}

static void plan_core_to_core(const struct planner *planner)
{
    for (enum kernel kernel = KERNEL_SAME_CORE; kernel <= KERNEL_OTHER_NODE; kernel++) {
        vec_foreach (cpu, &planner->topology->cpus) {
            if (!cpu->is_usable || cpu == planner->first || kinship(planner->first, cpu) != kernel)
                continue;
            planner->plan->partners[kernel] = cpu->number;
            add(planner, (struct ceiling_key){ QUANTITY_CORE_TO_CORE, .kernel = kernel }, 0, true);
            break;
        }
    }
}

void ceilings_plan_init(struct ceilings_plan *plan, const struct topology *topology,
                        unsigned first_cpu, uint64_t spare_memory)
{
    *plan = (struct ceilings_plan){ 0 };
    struct planner planner = { plan, topology, .spare_memory = spare_memory };
    planner.width = extensions_vector_bytes(topology->extensions);
    choose_cpus(&planner, first_cpu);

    add(&planner, (struct ceiling_key){ .quantity = QUANTITY_CLOCK }, 0, true);
    plan_flops(&planner, 1);
    plan_latencies(&planner);
    plan_bandwidth(&planner, 1);
    plan_streams(&planner);
    if (plan->cpus.count > 1) {
        plan_flops(&planner, (unsigned)plan->cpus.count);
        plan_bandwidth(&planner, (unsigned)plan->cpus.count);
    }
    if (planner.first)
        plan_core_to_core(&planner);
}

void ceilings_plan_deinit(struct ceilings_plan *plan)
{
    vec_deinit(&plan->ceilings);
    vec_deinit(&plan->cpus);
}
