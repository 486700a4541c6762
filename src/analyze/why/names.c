// From what users call functions, places and data, and back.
#include "analyze/data/touched.h"
#include "analyze/function_name.h"
#include "analyze/why/why.h"
#include "base/text.h"

// By function id. The caller frees the array.
static bool *find_inliners(const struct run *run, const char *name)
{
    bool *has_it = new_array(bool, run->functions.count);
    for (uint32_t id = 1; id < run->frames.count; id++) {
        struct place place = place_of_frame(run, id);
        for (; place.inlined; place_step_out(run, &place))
            has_it[place.function] |= text_equal(place_function_name(run, &place), name);
    }
    return has_it;
}

struct error *why_choose(const struct why *why, const char *given, struct why_choice *chosen)
{
    const struct run *run = why->run;
    const char *name = NULL;
    if (given)
        TRY(function_name_resolve(run, given, &name));
    AUTO_FREE bool *inlines_it =
        name && !function_name_is_compiled(run, name) ? find_inliners(run, name) : NULL;
    vec_foreach (code, &why->functions) {
        if (inlines_it ? inlines_it[code->function]
                       : !name || text_equal(run->functions.items[code->function].name, name))
            vec_push(chosen, code);
    }
    if (name && !chosen->count && why->functions.count)
        return error_new("%s spent no time of its own in user mode. payoff report --callers shows "
                         "what it calls",
                         name);
    return NULL;
}

struct place why_place(const struct run *run, uint32_t frame)
{
    struct place place = place_of_frame(run, frame);
    place_find_user(run, &place);
    return place;
}

char *why_name_data(const struct run *run, uint32_t id)
{
    const struct run_datum *datum = &run->data.items[id];
    AUTO(strbuf_deinit) struct strbuf name = { 0 };
    if (!data_name_datum(run, datum, &name))
        return NULL;
    if (datum->field)
        strbuf_printf(&name, " (field %s)", datum->field);
    return strbuf_take(&name);
}
