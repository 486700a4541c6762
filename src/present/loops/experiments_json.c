#include <math.h>

#include "present/json.h"
#include "present/loops/experiments.h"

static json_t *json_of_group(const struct run_access_group *group)
{
    json_t *object = json_object();
    json_object_set_new(object, "group", json_integer(group->number));
    json_object_set_new(object, "address", json_of_address(group->address));
    json_object_set_new(object, "pattern", json_of_text(group->pattern));
    json_object_set_new(object, "stride", json_of_integer(group->stride));
    json_object_set_new(object, "outer_step", json_of_integer(group->outer_step));
    json_object_set_new(object, "span", json_of_integer(group->span));
    json_object_set_new(object, "footprint", json_of_integer(group->footprint));
    json_object_set_new(object, "bytes", json_integer(group->bytes));
    json_object_set_new(object, "loads", json_integer(group->loads));
    json_object_set_new(object, "stores", json_integer(group->stores));
    json_object_set_new(object, "rate", json_of_rounded(group->rate));
    json_object_set_new(object, "split", json_of_rounded(group->split));
    json_object_set_new(object, "aliased", json_of_rounded(group->aliased));
    json_object_set_new(object, "steers", json_boolean(group->steers));
    return object;
}

static json_t *json_of_variant(const struct run_variant *variant)
{
    AUTO_FREE char *title = recipe_title(variant->name);
    return json_pack("{so so so so so sb so}", "name", json_of_text(variant->name), "title",
                     json_of_text(title), "ratio", json_of_rounded(variant->ratio), "spread",
                     json_of_rounded(variant->spread), "rounds", json_of_line(variant->rounds),
                     "is_partial", variant->is_partial, "problem", json_of_text(variant->problem));
}

static json_t *json_of_experiment(const struct measured_loop *measured)
{
    const struct run_experiment *experiment = measured->experiment;
    struct verdict verdict = measured_verdict(measured);
    json_t *variants = json_array();
    vec_foreach (variant, &measured->variants)
        json_array_append_new(variants, json_of_variant(*variant));
    json_t *groups = json_array();
    vec_foreach (group, &measured->groups)
        json_array_append_new(groups, json_of_group(*group));

    json_t *object = json_object();
    json_object_set_new(object, "problem", json_of_text(experiment->problem));
    json_object_set_new(object, "meter", json_of_text(experiment->meter));
    json_object_set_new(object, "ns", json_of_real(experiment->ns));
    json_object_set_new(object, "spread", json_of_rounded(experiment->spread));
    json_object_set_new(object, "trips", json_of_rounded(experiment->trips));
    json_object_set_new(object, "threads", json_of_line(experiment->threads));
    json_object_set_new(object, "side", json_of_text(limiting_side_name(verdict.side)));
    json_object_set_new(object, "overlaps_badly",
                        verdict.side ? json_boolean(verdict.overlaps_badly) : json_null());
    json_object_set_new(object, "most_gain_from_one_side", json_of_rounded(verdict.most_gain));
    json_object_set_new(object, "variants", variants);
    json_object_set_new(object, "groups", groups);
    return object;
}

void json_set_experiment(json_t *object, const struct studied_loop *loop)
{
    const struct measured_loop *measured = &loop->measured;
    json_object_set_new(object, "measured_cycles", json_of_rounded(measured_cycles(measured)));
    if (!measured->experiment)
        return;
    json_t *ratios = json_object();
    vec_foreach (variant, &measured->variants)
        json_object_set_new(ratios, (*variant)->name, json_of_rounded((*variant)->ratio));
    json_object_set_new(object, "variants", ratios);
    json_object_set_new(object, "experiment", json_of_experiment(measured));
}

json_t *json_of_coverage(const struct loop_study *study)
{
    struct experiment_coverage coverage = loop_study_coverage(study);
    return json_pack("{so so}", "of_run", json_of_real(coverage.of_run), "of_innermost_loops",
                     json_of_real(coverage.of_innermost_loops));
}
