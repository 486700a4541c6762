#include "present/json.h"

#include <math.h>

#include "analyze/loops/prospects.h"
#include "present/loops/experiments.h"
#include "present/loops/view.h"

static json_t *json_of_what_ifs(const struct studied_loop *loop)
{
    json_t *what_ifs = json_object();
    for (enum what_if change = 0; change < WHAT_IF_COUNT; change++) {
        const struct model_outcome *outcome = &loop->outcomes[change];
        bool applies = outcome->cycles > 0;
        json_t *item = json_object();
        json_object_set_new(item, "cycles", json_of_rounded(applies ? outcome->cycles : NAN));
        json_object_set_new(item, "speedup", json_of_rounded(studied_loop_gain(loop, change)));
        json_object_set_new(item, "bound",
                            json_of_text(applies ? model_bound_name(outcome->bound) : NULL));
        if (applies)
            json_object_set_new(item, "is_lower_bound", json_boolean(outcome->is_lower_bound));
        else
            json_object_set_new(item, "obstacle", json_of_text(outcome->obstacle));
        json_object_set_new(what_ifs, what_if_name(change), item);
    }
    return what_ifs;
}

// Where each straight stretch of the path begins.
static json_t *json_of_route(const struct model_path *path)
{
    json_t *route = json_array();
    vec_foreach (insn, &path->insns)
        if (insn == path->insns.items || insn[-1].flow == X86_FLOW_BRANCH || insn[-1].is_taken)
            json_array_append_new(route, json_of_address(insn->address));
    return route;
}

static json_t *json_of_paths(const struct studied_loop *loop)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < loop->model->paths.count; i++) {
        const struct model_path *path = &loop->model->paths.items[i];
        json_t *item = json_pack("{so si si si si si}", "route", json_of_route(path),
                                 "instruction_count", (int)path->insns.count, "flops",
                                 path->mix.flops, "load_bytes", path->mix.load_bytes, "store_bytes",
                                 path->mix.store_bytes, "calls", path->mix.calls);
        json_set_estimate(item, path, studied_loop_estimate(loop) ? &loop->estimates[i] : NULL);
        json_array_append_new(paths, item);
    }
    return paths;
}

static void set_model(json_t *object, const struct loops_view *view,
                      const struct studied_loop *loop)
{
    const struct model_loop *model = loop->model;
    json_set_metrics(object, model_main_path(model), view->study->vector_bytes);
    json_object_set_new(object, "elements", json_integer(loop->elements));
    json_object_set_new(object, "path_count", json_of_count(model->path_count));
    json_object_set_new(object, "main_path_share", json_of_real(model->main_share));
    json_object_set_new(object, "paths", json_of_paths(loop));
    if (studied_loop_estimate(loop))
        json_object_set_new(object, "what_if", json_of_what_ifs(loop));
    if (view->shows_pipeline && view->path < model->paths.count)
        json_object_set_new(object, "pipeline",
                            json_of_pipeline(view, &model->paths.items[view->path]));
}

static void set_commentary(json_t *object, const struct loops_view *view,
                           const struct studied_loop *loop)
{
    const struct run *run = view->study->run;
    AUTO(commentary_deinit) struct commentary commentary;
    commentary_init(&commentary, view->study, loop, view->path, view->syntax);
    json_t *remarks = json_array();
    vec_foreach (id, &commentary.remarks) {
        const struct run_remark *remark = &run->remarks.items[*id];
        json_array_append_new(
            remarks,
            json_pack("{so so so so so}", "file", json_of_text(run->files.items[remark->file].path),
                      "line", json_of_line(remark->line), "outcome", json_of_text(remark->outcome),
                      "pass", json_of_text(remark->pass), "text", json_of_text(remark->text)));
    }
    json_object_set_new(
        object, "compiler",
        json_of_text(commentary.compiler.name[0] ? commentary.compiler.name : NULL));
    json_object_set_new(object, "flags", json_of_text(commentary.flags));
    json_object_set_new(object, "remarks", remarks);
    json_t *hints = json_array();
    vec_foreach (hint, &loop->hints)
        json_array_append_new(hints, json_of_text(hint->text));
    json_object_set_new(object, "hints", hints);
    if (commentary.insns.count)
        json_object_set_new(object, "instructions", json_of_instructions(&commentary));
}

static json_t *json_of_loop(const struct loops_view *view, const struct studied_loop *loop)
{
    const struct run *run = view->study->run;
    const struct run_function *function = &run->functions.items[loop->row->function];
    const struct run_loop *parent = loop->row->parent ? &run->loops.items[loop->row->parent] : NULL;
    json_t *object = json_object();
    json_object_set_new(object, "function", json_of_text(function->name));
    json_object_set_new(object, "full_name", json_of_text(function->full_name));
    json_object_set_new(object, "inline", json_of_text(place_function_name(run, &loop->place)));
    json_object_set_new(object, "module", json_of_text(run_module_name(run, function->module)));
    json_object_set_new(object, "file", json_of_text(run->files.items[loop->place.file].path));
    json_object_set_new(object, "line", json_of_line(loop->place.line));
    json_object_set_new(object, "address", json_of_address(loop->row->address));
    json_object_set_new(object, "parent", parent ? json_of_address(parent->address) : json_null());
    json_object_set_new(object, "innermost", json_boolean(loop->row->is_innermost));
    json_object_set_new(object, "part", json_string(loop_part_name(loop->part)));
    json_object_set_new(object, "main",
                        json_of_address(view->study->loops.items[loop->main].row->address));
    json_object_set_new(object, "time", json_of_real(loop->time));
    json_object_set_new(object, "share", json_of_real(loop->share));
    json_object_set_new(object, "cumulative_share", json_of_real(loop->cumulative_share));
    if (view->study->instructions) {
        double share = (double)loop->counts.instructions / (double)view->study->instructions;
        json_object_set_new(object, "Ir", json_integer(loop->counts.instructions));
        json_object_set_new(object, "Ir_share", json_of_real(share));
    }
    if (view->clusters)
        json_object_set_new(object, "cluster", json_of_line(loop->cluster));
    json_set_estimate(object, loop->model ? model_main_path(loop->model) : NULL,
                      studied_loop_estimate(loop));
    if (loop->model)
        set_model(object, view, loop);
    json_set_experiment(object, loop);
    json_set_behaviour(object, loop_behaviours_find(&view->study->evidence.behaviours, loop->id));
    set_commentary(object, view, loop);
    return object;
}

static json_t *json_of_reference(const struct loop_study *study, const struct studied_loop *loop)
{
    return json_pack("{so so so}", "function",
                     json_of_text(study->run->functions.items[loop->row->function].name), "line",
                     json_of_line(loop->place.line), "address",
                     json_of_address(loop->row->address));
}

static json_t *json_of_prospect(const struct loop_study *study, const struct prospect *prospect)
{
    json_t *steps = json_array();
    vec_foreach (step, &prospect->steps) {
        json_t *item = json_of_reference(study, step->loop);
        json_object_set_new(item, "coverage", json_of_real(step->coverage));
        json_object_set_new(item, "speedup", json_of_real(step->speedup));
        json_array_append_new(steps, item);
    }
    const struct prospect_step *last = vec_last(&prospect->steps);
    return json_pack("{so so si so}", "speedup", json_of_real(last->speedup), "coverage",
                     json_of_real(last->coverage), "loops_for_80_percent",
                     (int)prospect->steps_for_most, "steps", steps);
}

static json_t *json_of_prospects(const struct loop_study *study)
{
    json_t *prospects = json_object();
    for (enum what_if change = 0; change < WHAT_IF_COUNT; change++) {
        AUTO(prospect_deinit) struct prospect prospect;
        prospect_init(&prospect, study, change);
        if (prospect.steps.count)
            json_object_set_new(prospects, what_if_name(change),
                                json_of_prospect(study, &prospect));
    }
    return prospects;
}

static json_t *json_of_clusters(const struct loops_view *view)
{
    json_t *clusters = json_array();
    vec_foreach (cluster, view->clusters) {
        json_t *members = json_array();
        vec_foreach (member, &cluster->members)
            json_array_append_new(
                members, json_of_reference(view->study, &view->study->loops.items[*member]));
        json_array_append_new(clusters, json_pack("{si ss so so}", "cluster",
                                                  (int)json_array_size(clusters) + 1, "character",
                                                  cluster->character, "share",
                                                  json_of_real(cluster->share), "loops", members));
    }
    return clusters;
}

void loops_add_json(const struct loops_view *view, FILE *stream)
{
    json_add_member("basis",
                    json_pack("{ss ss ss ss ss ss ss ss}", "Ir", "simulated", "time", "measured",
                              "share", "measured", "throughput", "measured", "measured_cycles",
                              "measured", "variants", "measured", "cycles", "modelled", "what_if",
                              "modelled"),
                    stream);
    size_t count = loops_view_count(view);
    json_begin_list("loops", stream);
    for (size_t i = 0; i < count; i++)
        json_add_item(i, json_of_loop(view, &view->study->loops.items[i]), stream);
    json_end_list(stream);
    if (view->study->has_time)
        json_add_member("what_if", json_of_prospects(view->study), stream);
    if (view->study->has_time && view->study->run->experiments.count > 1)
        json_add_member("experiments_cover", json_of_coverage(view->study), stream);
    if (view->clusters)
        json_add_member("clusters", json_of_clusters(view), stream);
}
