// One path of a loop, as JSON.
#include <math.h>

#include "model/schedule.h"
#include "present/json.h"
#include "present/loops/view.h"

static void set_vector_use(json_t *object, const char *ratio, const char *efficiency,
                           const struct model_vector_use *use, unsigned vector_bytes)
{
    json_object_set_new(object, ratio, json_of_real(model_vector_ratio(use)));
    json_object_set_new(
        object, efficiency,
        json_of_real(vector_bytes ? model_vector_efficiency(use, vector_bytes) : NAN));
}

static json_t *json_of_vector_uses(const struct model_mix *mix, unsigned vector_bytes)
{
    const struct {
        const char *name;
        const struct model_vector_use *use;
    } kinds[] = {
        { "loads", &mix->vector_loads },
        { "stores", &mix->vector_stores },
        { "adds", &mix->vector_adds },
        { "multiplies", &mix->vector_multiplies },
    };
    json_t *uses = json_object();
    array_foreach (kind, kinds) {
        json_t *use = json_object();
        set_vector_use(use, "ratio", "efficiency", kind->use, vector_bytes);
        json_object_set_new(uses, kind->name, use);
    }
    return uses;
}

static json_t *json_of_streams(const struct model_path *path)
{
    json_t *streams = json_array();
    vec_foreach (stream, &path->streams) {
        bool has_stride = stream->walk <= MODEL_WALK_STRIDED;
        json_array_append_new(
            streams,
            json_pack("{so so so si si si}", "address",
                      json_of_address(path->insns.items[stream->first_insn].address), "walk",
                      json_of_text(model_walk_name(stream->walk)), "stride",
                      has_stride ? json_integer(stream->stride) : json_null(), "used_bytes",
                      stream->used_bytes, "loads", stream->loads, "stores", stream->stores));
    }
    return streams;
}

void json_set_metrics(json_t *object, const struct model_path *path, unsigned vector_bytes)
{
    const struct model_mix *mix = &path->mix;
    set_vector_use(object, "vector_ratio", "vector_efficiency", &mix->all, vector_bytes);
    json_object_set_new(object, "vector", json_of_vector_uses(mix, vector_bytes));
    for (const struct mix_count *count = mix_counts; count->name; count++)
        json_object_set_new(object, count->name, json_integer(mix_count_in(count, mix)));
    json_object_set_new(object, "instruction_count", json_integer((json_int_t)path->insns.count));
    json_object_set_new(object, "streams", json_of_streams(path));
}

static json_t *json_of_chain(const struct model_path *path, const struct model_estimate *estimate)
{
    json_t *chain = json_array();
    vec_foreach (link, &estimate->chain) {
        json_array_append_new(chain,
                              json_pack("{so so sb}", "address",
                                        json_of_address(path->insns.items[link->insn].address),
                                        "latency", json_of_rounded(link->latency), "through_memory",
                                        link->is_through_memory));
    }
    return chain;
}

static json_t *json_of_unknown(const struct model_path *path, const struct model_estimate *estimate)
{
    json_t *unknown = json_array();
    vec_foreach (position, &estimate->unknown) {
        const struct model_insn *insn = &path->insns.items[*position];
        json_array_append_new(unknown,
                              json_pack("{so so}", "address", json_of_address(insn->address),
                                        "form", json_of_text(insn->form.name)));
    }
    return unknown;
}

void json_set_estimate(json_t *object, const struct model_path *path,
                       const struct model_estimate *estimate)
{
    json_object_set_new(object, "cycles", json_of_rounded(estimate ? estimate->cycles : NAN));
    json_object_set_new(object, "bound",
                        json_of_text(estimate ? model_bound_name(estimate->bound) : NULL));
    if (!estimate)
        return;
    json_t *bounds = json_object();
    for (enum model_bound bound = 0; bound < MODEL_BOUND_COUNT; bound++)
        json_object_set_new(bounds, model_bound_name(bound),
                            json_of_rounded(estimate->bounds[bound]));
    json_t *pressure = json_object();
    for (enum cost_unit unit = 0; unit < UNIT_COUNT; unit++)
        if (estimate->pressure[unit] > 0)
            json_object_set_new(pressure, cost_unit_name(unit),
                                json_of_rounded(estimate->pressure[unit]));
    json_object_set_new(object, "is_lower_bound", json_boolean(estimate->unknown.count));
    json_object_set_new(object, "is_noisy", json_boolean(estimate->is_noisy));
    json_object_set_new(object, "bounds", bounds);
    json_object_set_new(object, "pressure", pressure);
    json_object_set_new(object, "chain", json_of_chain(path, estimate));
    json_object_set_new(object, "chain_iterations", json_of_line(estimate->chain_iterations));
    json_object_set_new(object, "unknown", json_of_unknown(path, estimate));
}

json_t *json_of_instructions(const struct commentary *commentary)
{
    json_t *list = json_array();
    vec_foreach (listed, &commentary->insns) {
        json_t *item = json_object();
        json_object_set_new(item, "address", json_of_address(listed->insn->address));
        json_object_set_new(item, "instruction", json_of_text(listed->text));
        json_object_set_new(item, "line", json_of_line(listed->line));
        json_object_set_new(item, "share", json_of_real(listed->share));
        json_object_set_new(item, "throughput",
                            json_of_rounded(listed->cost ? listed->cost->throughput : NAN));
        json_object_set_new(item, "on_chain", json_boolean(listed->link));
        json_object_set_new(item, "walk", json_of_text(model_walk_name(listed->insn->walk)));
        json_array_append_new(list, item);
    }
    return list;
}

json_t *json_of_pipeline(const struct loops_view *view, const struct model_path *path)
{
    AUTO_VEC struct model_schedule schedule = { 0 };
    model_schedule_path(path, view->study->costs, loops_view_iterations(view, path), &schedule);
    json_t *list = json_array();
    vec_foreach (event, &schedule) {
        json_t *item = json_pack("{si so si si si}", "iteration", event->iteration, "address",
                                 json_of_address(path->insns.items[event->insn].address), "issued",
                                 event->issued, "ready", event->ready, "started", event->started);
        json_object_set_new(item, "completed",
                            event->is_unknown ? json_null() : json_integer(event->completed));
        json_object_set_new(item, "waited_for_input",
                            event->producer == X86_NONE ? json_null()
                                                        : json_integer(event->producer));
        json_object_set_new(
            item, "waited_for_unit",
            json_of_text(event->wait == MODEL_WAIT_UNIT ? cost_unit_name(event->unit) : NULL));
        json_array_append_new(list, item);
    }
    return list;
}
