#include "catalog/machine_rows.h"

static int64_t size_or_unknown(uint64_t size)
{
    return size ? (int64_t)size : RUN_UNKNOWN;
}

static void add_cache(struct run_writer *writer, uint32_t machine, const char *level,
                      const struct cache_shape *shape)
{
    struct run_cache row = {
        machine, level, (int64_t)shape->size, shape->ways, shape->line, shape->instances,
    };
    if (shape->size)
        run_writer_add(writer, RUN_CACHES, &row);
}

uint32_t machine_rows_add_topology(struct run_writer *writer, const struct topology *topology)
{
    AUTO(strbuf_deinit) struct strbuf extensions = { 0 };
    extensions_to_text(topology->extensions, &extensions);
    struct run_machine row = {
        .key = topology->key,
        .name = topology->name,
        .vendor = topology->vendor,
        .extensions = strbuf_text(&extensions),
        .family = (int32_t)topology->family,
        .model = (int32_t)topology->model,
        .stepping = (int32_t)topology->stepping,
        .packages = topology->packages,
        .cores = topology->cores,
        .threads = topology->threads,
        .nodes = topology->nodes,
        .memory = size_or_unknown(topology->memory),
        .is_virtual = topology->is_virtual,
    };
    uint32_t machine = run_writer_add(writer, RUN_MACHINES, &row);
    add_cache(writer, machine, LEVEL_NAME_INSTRUCTIONS, &topology->instruction_cache);
    for (unsigned level = 1; level <= topology->levels; level++)
        add_cache(writer, machine, level_name(level), &topology->caches[level - 1]);
    return machine;
}

void machine_rows_add_ceilings(struct run_writer *writer, uint32_t machine,
                               const struct ceiling_vec *ceilings)
{
    vec_foreach (ceiling, ceilings) {
        struct run_ceiling row = {
            .machine = machine,
            .quantity = quantity_name(ceiling->key.quantity),
            .kernel = kernel_name(ceiling->key.kernel),
            .level = level_name(ceiling->key.level),
            .vector_bytes = ceiling->key.vector_bytes,
            .element_bytes = ceiling->key.element_bytes,
            .misalignment = ceiling->key.misalignment,
            .cores = ceiling->key.cores,
            .streams = ceiling->key.streams,
            .working_set = size_or_unknown(ceiling->working_set),
            .value = ceiling->value,
            .by_clock = ceiling->by_clock,
            .is_noisy = ceiling->is_noisy,
        };
        run_writer_add(writer, RUN_CEILINGS, &row);
    }
}
