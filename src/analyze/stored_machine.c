#include "analyze/stored_machine.h"

#include <math.h>

#include "base/text.h"

#define FIRST_MACHINE 1

static void load_topology(const struct run_machine *row, struct topology *topology)
{
    *topology = (struct topology){
        .family = (unsigned)row->family,
        .model = (unsigned)row->model,
        .stepping = (unsigned)row->stepping,
        .extensions = extensions_from_text(row->extensions),
        .is_virtual = row->is_virtual,
        .packages = row->packages,
        .cores = row->cores,
        .threads = row->threads,
        .nodes = row->nodes,
        .memory = (uint64_t)MAX(row->memory, 0),
    };
    snprintf(topology->key, sizeof topology->key, "%s", row->key);
    snprintf(topology->name, sizeof topology->name, "%s", row->name);
    snprintf(topology->vendor, sizeof topology->vendor, "%s", row->vendor);
}

static void load_cache(const struct run_cache *row, struct topology *topology)
{
    struct cache_shape shape = { (uint64_t)row->size, row->ways, row->line, row->instances };
    if (text_equal(row->level, LEVEL_NAME_INSTRUCTIONS))
        topology->instruction_cache = shape;
    else if (text_equal(row->level, level_name(topology->levels + 1)))
        topology->caches[topology->levels++] = shape;
}

// A later version's quantities are passed over.
static void load_ceiling(const struct run_ceiling *row, struct ceiling_vec *ceilings)
{
    struct ceiling ceiling = {
        .key.vector_bytes = row->vector_bytes,
        .key.element_bytes = row->element_bytes,
        .key.misalignment = row->misalignment,
        .key.cores = row->cores,
        .key.streams = row->streams,
        .value = row->value,
        .by_clock = row->by_clock > 0 ? row->by_clock : NAN,
        .working_set = (uint64_t)MAX(row->working_set, 0),
        .is_noisy = row->is_noisy,
    };
    if (row->value > 0 &&
        ceiling_key_set_names(&ceiling.key, row->quantity, row->kernel, row->level))
        vec_push(ceilings, ceiling);
}

void stored_machine_load(const struct run *run, struct machine_profile *profile)
{
    if (run->machines.count <= FIRST_MACHINE)
        return;
    load_topology(&run->machines.items[FIRST_MACHINE], &profile->topology);
    run_foreach (cache, &run->caches)
        if (cache->machine == FIRST_MACHINE && cache->size > 0)
            load_cache(cache, &profile->topology);
    run_foreach (ceiling, &run->ceilings)
        if (ceiling->machine == FIRST_MACHINE)
            load_ceiling(ceiling, &profile->ceilings);
}
