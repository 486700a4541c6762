#include "present/data.h"
#include "present/json.h"

static json_t *json_of_cost(const struct data_study *study, double cost)
{
    struct column column = data_costs_column(&study->costs);
    return json_of_value(&column, data_costs_value(&study->costs, cost));
}

static json_t *json_of_part(const struct data_study *study, double cost)
{
    return json_pack("{so so}", study->costs.name, json_of_cost(study, cost), "share",
                     json_of_real(cost / study->costs.whole));
}

static json_t *json_of_member(const struct data_study *study, const struct member_use *use)
{
    const struct run_member *member = use->member;
    return json_pack("{so so sI sI sI sb so}", "field", json_of_text(member->name), "type",
                     json_of_text(member->declaration), "offset", (json_int_t)member->start, "size",
                     (json_int_t)member->size, "hole_after", (json_int_t)use->hole_after, "hot",
                     use->is_hot, study->costs.name, json_of_cost(study, use->cost));
}

static json_t *json_of_order(const struct structure *structure)
{
    if (!structure->order.count)
        return json_null();
    json_t *fields = json_array();
    vec_foreach (position, &structure->order)
        json_array_append_new(fields,
                              json_of_text(structure->members.items[*position].member->name));
    return json_pack("{so sI si}", "fields", fields, "size", (json_int_t)structure->ordered_size,
                     "hot_lines", structure->ordered_hot_lines);
}

static json_t *json_of_structure(const struct data_study *study, const struct structure *structure)
{
    json_t *fields = json_array();
    vec_foreach (use, &structure->members)
        json_array_append_new(fields, json_of_member(study, use));
    AUTO(strbuf_deinit) struct strbuf advice = { 0 };
    data_study_suggest(study, structure, &advice);

    json_t *json = json_of_part(study, structure->cost);
    json_object_set_new(json, "type", json_of_text(study->run->types.items[structure->type].name));
    json_object_set_new(json, "size", json_integer(structure->size));
    json_object_set_new(json, "hot_bytes", json_integer(structure->hot_bytes));
    json_object_set_new(json, "hot_lines", json_integer(structure->hot_lines));
    json_object_set_new(json, "hole_bytes", json_integer(structure->hole_bytes));
    json_object_set_new(json, "fields", fields);
    json_object_set_new(json, "order", json_of_order(structure));
    json_object_set_new(json, "split_size",
                        structure->split_size ? json_integer(structure->split_size) : json_null());
    json_object_set_new(json, "advice", json_of_text(advice.count ? strbuf_text(&advice) : NULL));
    return json;
}

static json_t *json_of_threads(const struct run *run, const struct contention *contention)
{
    AUTO_VEC struct u32_vec threads = { 0 };
    contention_threads(run, contention, &threads);
    json_t *list = json_array();
    vec_foreach (id, &threads) {
        const struct run_thread *thread = &run->threads.items[*id];
        AUTO_FREE char *name = xasprintf("%s/%u", thread->name ?: "", thread->tid);
        json_array_append_new(list, json_of_text(name));
    }
    return list;
}

static json_t *json_of_contention(const struct data_study *study,
                                  const struct contention *contention)
{
    const struct run *run = study->run;
    AUTO_VEC struct string_vec fields = { 0 };
    contention_fields(run, contention, &fields);
    AUTO(table_deinit) struct table sides = { 0 };
    data_study_sides(study, contention, &sides);
    uint32_t type = sharer_datum(run, contention->sharers.items)->type;
    AUTO(strbuf_deinit) struct strbuf advice = { 0 };
    contention_suggest(run, contention, &advice);

    json_t *json = json_of_part(study, contention->time);
    json_object_set_new(json, "kind", json_string(contention->is_false ? "false" : "true"));
    json_object_set_new(json, "object", json_of_text(run->objects.items[contention->object].name));
    json_object_set_new(json, "type", json_of_text(run->types.items[type].name));
    json_object_set_new(json, "fields", json_of_strings(&fields));
    json_object_set_new(json, "threads", json_of_threads(run, contention));
    json_object_set_new(json, "cacheline", json_of_address(contention->address));
    json_object_set_new(json, "lines", json_integer((json_int_t)contention->lines));
    json_object_set_new(json, "sides", json_of_rows(&sides));
    json_object_set_new(json, "advice", json_of_text(strbuf_text(&advice)));
    return json;
}

json_t *json_of_data(const struct data_study *study)
{
    json_t *structures = json_array();
    vec_foreach (structure, &study->structures)
        json_array_append_new(structures, json_of_structure(study, structure));
    json_t *sharing = json_array();
    vec_foreach (contention, &study->sharing)
        json_array_append_new(sharing, json_of_contention(study, contention));

    json_t *json = json_object();
    json_object_set_new(json, "metric", json_of_text(study->costs.name));
    json_object_set_new(json, "basis", json_of_text(basis_name(study->costs.basis)));
    json_object_set_new(json, "memory", json_of_part(study, study->memory_cost));
    json_object_set_new(json, "unattributed", json_of_part(study, study->unattributed_cost));
    json_object_set_new(json, "objects", json_of_rows(&study->objects));
    json_object_set_new(json, "structures", structures);
    json_object_set_new(json, "heap", json_of_rows(&study->heap));
    json_object_set_new(json, "sharing", sharing);
    return json;
}
