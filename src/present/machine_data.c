#include <math.h>

#include "present/json.h"
#include "present/machine.h"

static struct value value_if_any(uint64_t count)
{
    return count ? value_integer((int64_t)count) : (struct value){ 0 };
}

// More digits would be noise.
static struct value value_rounded(double real)
{
    return value_real(round(real * 1000) / 1000);
}

static void add_row(const struct ceiling *ceiling, struct table *table)
{
    const struct ceiling_key *key = &ceiling->key;
    bool is_bandwidth = key->quantity == QUANTITY_BANDWIDTH;
    bool is_rate = quantity_is_rate(key->quantity);
    const struct value none = { 0 };
    const struct value row[] = {
        value_text(quantity_name(key->quantity)),
        value_text(kernel_name(key->kernel)),
        value_text(level_name(key->level)),
        value_if_any(key->vector_bytes),
        value_if_any(key->element_bytes),
        is_bandwidth ? value_integer(key->misalignment) : none,
        value_if_any(key->cores),
        value_if_any(key->kernel == KERNEL_LOAD ? MAX(key->streams, 1) : 0),
        value_if_any(ceiling->working_set),
        value_rounded(ceiling->value),
        value_text(quantity_unit(key->quantity)),
        is_rate ? none : value_rounded(ceiling->by_clock),
        is_rate ? value_rounded(ceiling->by_clock) : none,
        value_text("measured"),
        value_text(ceiling->is_noisy ? "noisy" : "steady"),
    };
    memcpy(table_add_row(table), row, sizeof row);
}

void machine_tabulate(const struct machine_profile *profile, struct table *table)
{
    static const char *const names[] = {
        "quantity",     "kernel", "level",     "vector_bytes", "element_bytes",
        "misalignment", "cores",  "streams",   "working_set",  "value",
        "unit",         "cycles", "per_cycle", "basis",        "quality",
    };
    array_foreach (name, names)
        table_add_column(table, (struct column){ .name = *name });
    vec_foreach (ceiling, &profile->ceilings)
        add_row(ceiling, table);
}

static json_t *json_if_any(uint64_t count)
{
    return count ? json_integer((json_int_t)count) : json_null();
}

static json_t *json_of_processor(const struct topology *topology)
{
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    extensions_to_text(topology->extensions, &names);
    json_t *extensions = json_array();
    char *rest = NULL;
    for (char *name = strtok_r((char *)strbuf_text(&names), " ", &rest); name;
         name = strtok_r(NULL, " ", &rest))
        json_array_append_new(extensions, json_string(name));

    json_t *object = json_object();
    json_object_set_new(object, "name", json_of_text(topology->name));
    json_object_set_new(object, "vendor", json_of_text(topology->vendor));
    json_object_set_new(object, "family", json_integer(topology->family));
    json_object_set_new(object, "model", json_integer(topology->model));
    json_object_set_new(object, "stepping", json_integer(topology->stepping));
    json_object_set_new(object, "key", json_of_text(topology->key));
    json_object_set_new(object, "is_virtual", json_boolean(topology->is_virtual));
    json_object_set_new(object, "extensions", extensions);
    json_object_set_new(object, "vector_bytes",
                        json_integer(extensions_vector_bytes(topology->extensions)));
    json_object_set_new(object, "packages", json_if_any(topology->packages));
    json_object_set_new(object, "cores", json_if_any(topology->cores));
    json_object_set_new(object, "threads", json_if_any(topology->threads));
    json_object_set_new(object, "numa_nodes", json_if_any(topology->nodes));
    json_object_set_new(object, "memory", json_if_any(topology->memory));
    return object;
}

static void append_cache(json_t *list, const char *level, const struct cache_shape *shape)
{
    if (!shape->size)
        return;
    json_array_append_new(
        list, json_pack("{ss so so so so}", "level", level, "size", json_if_any(shape->size),
                        "ways", json_if_any(shape->ways), "line", json_if_any(shape->line),
                        "instances", json_if_any(shape->instances)));
}

void machine_add_json(const struct machine_profile *profile, FILE *stream)
{
    const struct topology *topology = &profile->topology;
    json_t *caches = json_array();
    append_cache(caches, LEVEL_NAME_INSTRUCTIONS, &topology->instruction_cache);
    for (unsigned level = 1; level <= topology->levels; level++)
        append_cache(caches, level_name(level), &topology->caches[level - 1]);
    json_add_member("processor", json_of_processor(topology), stream);
    json_add_member("caches", caches, stream);

    AUTO(table_deinit) struct table table = { 0 };
    machine_tabulate(profile, &table);
    json_add_rows("ceilings", &table, stream);
}
