// Where the cycles go, for scripts.
#include <math.h>

#include "present/json.h"
#include "present/why.h"

static json_t *json_of_split(const struct why_split *split)
{
    if (!split->basis)
        return json_null();
    json_t *object = json_object();
    why_part_foreach (part)
        json_object_set_new(object, why_part_name(part), json_of_real(split->parts[part]));
    return object;
}

static json_t *json_of_frame(const struct run *run, uint32_t frame)
{
    struct place place = why_place(run, frame);
    return json_pack("{so so so so}", "file", json_of_text(run->files.items[place.file].path),
                     "line", json_of_line(place.line), "source",
                     json_of_text(run_source_line(run, place.file, place.line)), "address",
                     json_of_address(run->frames.items[frame].address));
}

static json_t *json_of_site(const struct run *run, const struct why_site *site)
{
    const struct run_datum *datum = &run->data.items[site->datum];
    AUTO_FREE char *data = why_name_data(run, site->datum);
    json_t *object = json_pack("{ss}", "kind", site->part == WHY_MEMORY ? "memory" : "branch");
    json_object_update_new(object, json_of_frame(run, site->frame));
    json_object_set_new(object, "object", json_of_text(run->objects.items[datum->object].name));
    json_object_set_new(object, "type", json_of_text(run->types.items[datum->type].name));
    json_object_set_new(object, "field", json_of_text(datum->field));
    json_object_set_new(object, "data", json_of_text(data));
    json_object_set_new(object, "share", json_of_real(site->share));
    json_object_set_new(object, "miss_rate", json_of_real(site->miss_rate));
    json_object_set_new(object, "latency", json_of_real(site->latency));
    return object;
}

static json_t *json_of_gain(const struct run *run, const struct why_code *code,
                            const struct why_gain *gain)
{
    if (!gain->frame)
        return json_null();
    json_t *object = json_of_frame(run, gain->frame);
    double speedup = why_gain_is_clear(gain) ? why_speedup(code, gain->share) : 1;
    json_object_set_new(object, "share", json_of_real(gain->share));
    json_object_set_new(object, "error", json_of_real(gain->error));
    json_object_set_new(object, "speedup", json_of_real(speedup));
    json_object_set_new(object, "is_bound", json_boolean(gain->is_bound));
    return object;
}

json_t *json_of_why_code(const struct run *run, const struct why_code *code)
{
    const struct run_function *function = &run->functions.items[code->function];
    json_t *sites = json_array();
    vec_foreach (site, &code->sites)
        json_array_append_new(sites, json_of_site(run, site));
    json_t *object = json_object();
    json_object_set_new(object, "function", json_of_text(function->name));
    json_object_set_new(object, "full_name", json_of_text(function->full_name));
    json_object_set_new(object, "module", json_of_text(run_module_name(run, function->module)));
    json_object_set_new(object, "file", json_of_text(run->files.items[function->file].path));
    json_object_set_new(object, "line", json_of_line(function->line));
    json_object_set_new(object, "share", json_of_real(code->share));
    json_object_set_new(object, "time", json_of_real(code->seconds));
    json_object_set_new(object, "basis", json_of_text(basis_name(code->split.basis)));
    json_object_set_new(object, "problem", json_of_text(code->problem));
    json_object_set_new(object, "split", json_of_split(&code->split));
    json_object_set_new(object, "error", json_of_real(code->split.error));
    json_object_set_new(object, "contention", json_of_real(code->contention));
    json_object_set_new(object, "windows", json_integer(code->windows));
    json_object_set_new(object, "is_apportioned", json_boolean(code->is_apportioned));
    json_object_set_new(object, "instructions_per_cycle", json_of_real(code->ipc));
    json_object_set_new(object, "core_instructions_per_cycle", json_of_real(code->core_ipc));
    json_object_set_new(object, "core_limit", json_of_text(code->core_limit));
    json_object_set_new(object, "sites", sites);
    json_object_set_new(object, "prefetch", json_of_gain(run, code, &code->prefetch));
    json_object_set_new(object, "l2", json_of_gain(run, code, &code->l2));
    return object;
}

static json_t *json_of_gaps(const struct why *why)
{
    json_t *gaps = json_array();
    vec_foreach (gap, &why->gaps) {
        json_array_append_new(
            gaps, json_pack("{so so so}", "share", json_of_real(gap->share), "problem",
                            json_of_text(gap->problem), "function",
                            json_of_text(why->run->functions.items[gap->function].name)));
    }
    return gaps;
}

static json_t *json_of_pool(const struct why_pool *pool)
{
    if (!pool->split.basis)
        return json_null();
    return json_pack("{so si so}", "share", json_of_real(pool->share), "functions",
                     (int)pool->function_count, "split", json_of_split(&pool->split));
}

json_t *json_of_why(const struct why *why, const struct why_choice *functions, size_t limit)
{
    json_t *list = json_array();
    for (size_t i = 0; i < functions->count && (!limit || i < limit); i++)
        json_array_append_new(list, json_of_why_code(why->run, functions->items[i]));
    json_t *object = json_object();
    json_object_set_new(object, "covered", json_of_real(why->covered));
    json_object_set_new(object, "basis", json_of_text(basis_name(why->split.basis)));
    json_object_set_new(object, "problem", json_of_text(why->problem));
    json_object_set_new(object, "split", json_of_split(&why->split));
    json_object_set_new(object, "unmeasured", json_of_gaps(why));
    json_object_set_new(object, "pooled", json_of_pool(&why->pool));
    json_object_set_new(object, "functions", list);
    return object;
}

void why_tabulate(const struct why *why, const struct why_choice *functions, size_t limit,
                  struct table *table)
{
    static const char *const titles[] = {
        "function",   "module",   "file",  "line", "share", "basis",
        "memory",     "branches", "fetch", "core", "error", "instructions_per_cycle",
        "core_limit", "problem",
    };
    array_foreach (title, titles)
        table_add_column(table, (struct column){ .name = *title });
    for (size_t i = 0; i < functions->count && (!limit || i < limit); i++) {
        const struct why_code *code = functions->items[i];
        const struct run_function *function = &why->run->functions.items[code->function];
        const struct value values[ARRAY_SIZE(titles)] = {
            value_text(function->name),
            value_text(run_module_name(why->run, function->module)),
            value_text(why->run->files.items[function->file].path),
            value_line(function->line),
            value_real(code->share),
            value_text(basis_name(code->split.basis)),
            value_real(code->split.parts[WHY_MEMORY]),
            value_real(code->split.parts[WHY_BRANCHES]),
            value_real(code->split.parts[WHY_FETCH]),
            value_real(code->split.parts[WHY_CORE]),
            value_real(code->split.error),
            value_real(code->ipc),
            value_text(code->core_limit),
            value_text(code->problem),
        };
        memcpy(table_add_row(table), values, sizeof values);
    }
}
