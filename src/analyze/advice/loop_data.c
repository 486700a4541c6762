#include "analyze/advice/loop_data.h"

#include <math.h>

#include "analyze/data/touched.h"

bool group_is_scattered(const struct run_access_group *group)
{
    return group->stride == RUN_UNKNOWN;
}

const struct run_variant *group_in_l1(const struct modelled_loop *loop,
                                      const struct run_access_group *group)
{
    struct recipe recipe = { WITH(DL1), loop->measured.groups.count > 1 ? group->number : 0 };
    const struct run_variant *variant = measured_recipe(&loop->measured, recipe);
    return variant && !variant->is_partial ? variant : NULL;
}

double group_time(const struct modelled_loop *loop, const struct run_access_group *group)
{
    vec_foreach (insn, &loop->hot->insns) {
        if (insn->insn.address == group->address)
            return insn->time;
    }
    return 0;
}

static bool is_costlier(const struct modelled_loop *loop, const struct run_access_group *a,
                        const struct run_access_group *b)
{
    const struct run_variant *without_a = group_in_l1(loop, a);
    const struct run_variant *without_b = group_in_l1(loop, b);
    if (without_a && without_b && fabs(without_a->ratio - without_b->ratio) > without_a->spread)
        return without_a->ratio < without_b->ratio;
    return group_time(loop, a) * access_group_size(a) >
               group_time(loop, b) * access_group_size(b) ||
           (group_time(loop, b) == 0 && access_group_size(a) > access_group_size(b));
}

const struct run_access_group *costliest_group(const struct modelled_loop *loop, group_test *test)
{
    const struct run_access_group *costliest = NULL;
    vec_foreach (group, &loop->measured.groups) {
        if (test(*group) && (!costliest || is_costlier(loop, *group, costliest)))
            costliest = *group;
    }
    return costliest;
}

const char *group_name(const struct modelled_loop *loop, struct evidence *evidence,
                       const struct run_access_group *group, const char *otherwise,
                       struct advice *advice)
{
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    bool is_named = data_name_instructions(evidence->run, loop->hot->code->function,
                                           &group->address, 1, &names);
    if (!is_named && loop->measured.groups.count == 1)
        is_named = data_name_loop(evidence->run, loop->hot->id, &names);
    return is_named ? arena_strdup(&advice->arena, strbuf_text(&names)) : otherwise;
}

double loop_traffic(const struct modelled_loop *loop)
{
    double bytes = 0;
    vec_foreach (group, &loop->measured.groups)
        bytes += access_group_traffic(*group);
    return bytes;
}

// A line that is updated in place moves as much as one that is copied, which counts twice.
double loop_streaming_cycles(const struct modelled_loop *loop, const struct evidence *evidence,
                             unsigned level)
{
    double reading = profile_bytes_per_cycle(&evidence->machine, KERNEL_LOAD, level);
    double copying = profile_bytes_per_cycle(&evidence->machine, KERNEL_COPY, level);
    double cycles = 0;
    vec_foreach (item, &loop->measured.groups) {
        const struct run_access_group *group = *item;
        // A small array beside a large one stays in a nearer cache.
        if (level > 2 && access_group_size(group) < profile_level_size(&evidence->machine, 2))
            continue;
        cycles += access_group_traffic(group) / (group->stores ? fmin(reading, copying) : reading);
    }
    return cycles;
}

// What it takes to stream in the bytes that an iteration uses, and no others.
static double packed_streaming_cycles(const struct modelled_loop *loop,
                                      const struct evidence *evidence)
{
    double bytes = 0;
    double span = 0;
    vec_foreach (group, &loop->measured.groups) {
        bytes += (*group)->stride ? (*group)->bytes : 0;
        span += (double)(*group)->span;
    }
    return bytes / profile_bytes_per_cycle(&evidence->machine, KERNEL_LOAD,
                                           level_holding(&evidence->machine, span));
}

bool forecast_consecutive(struct forecast *forecast, const struct modelled_loop *loop,
                          const struct evidence *evidence)
{
    if (!loop->path || loop->path->mix.all.packed || loop->path->mix.calls)
        return false;
    return forecast_add_vectors(forecast, loop,
                                packed_streaming_cycles(loop, evidence) / loop->cycles);
}

const char *size_in_words(double bytes, struct advice *advice)
{
    static const char *const units[] = { "bytes", "KiB", "MiB", "GiB" };
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
        bytes /= 1024;
    return arena_printf(&advice->arena, "%.*f %s", unit && bytes < 10, bytes, units[unit]);
}
