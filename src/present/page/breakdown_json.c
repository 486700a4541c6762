// Everything long is a flat list of small integers, which compresses well and parses quickly.
#include "present/page/breakdown_json.h"

#include <inttypes.h>

#include "present/json.h"

// A list of integers that is written as it is made: a run can have millions.
struct integers {
    FILE *stream;
    bool has_any;
};

static struct integers begin_integers(const char *name, FILE *stream)
{
    json_begin_list(name, stream);
    return (struct integers){ .stream = stream };
}

static void add_integer(struct integers *list, int64_t integer)
{
    fprintf(list->stream, "%s%" PRId64, list->has_any ? "," : "", integer);
    list->has_any = true;
}

// Each distinct value once, and for each tuple the position of its own.
static json_t *json_of_key(const struct tally_key *key, const struct tuples *tuples)
{
    AUTO(tuples_deinit) struct tuples distinct = { .width = 1 };
    const struct column column = { .kind = key->key->kind };
    json_t *values = json_array();
    json_t *codes = json_array();
    for (uint32_t tuple = 0; tuple < tuples_count(tuples); tuple++) {
        const struct value *value = &tuples_at(tuples, tuple)[key->position];
        uint32_t code = tuples_add(&distinct, value);
        if (code == json_array_size(values))
            json_array_append_new(values, json_of_value(&column, *value));
        json_array_append_new(codes, json_integer(code));
    }
    return json_pack("{so so}", "values", values, "codes", codes);
}

static json_t *json_of_keys(const struct tally *tally)
{
    json_t *keys = json_object();
    vec_foreach (key, &tally->keys)
        json_object_set_new(keys, key->title,
                            json_of_key(key, key->is_inner ? &tally->inner : &tally->outer));
    return keys;
}

static json_t *json_of_walk(const struct tally *tally)
{
    json_t *sizes = json_array();
    json_t *steps = json_array();
    for (uint32_t frame = 0; frame < tally->run->frames.count; frame++) {
        json_array_append_new(sizes, json_integer(tally->paths[frame].count));
        for (uint32_t i = 0; i < tally->paths[frame].count; i++) {
            uint32_t step = tally->path_items.items[tally->paths[frame].first + i];
            json_array_append_new(steps, json_integer(step));
        }
    }
    return json_pack("{so so so}", "keys", json_of_keys(tally), "sizes", sizes, "steps", steps);
}

static json_t *json_of_metric(const struct run_metric *metric)
{
    return json_pack("{so so so sb}", "name", json_of_text(metric->name), "unit",
                     json_of_text(metric->unit), "basis", json_of_text(metric->basis),
                     "has_callers", metric->has_callers);
}

static json_t *json_of_user_modules(const struct run *run)
{
    AUTO(strset_deinit) struct strset modules = { 0 };
    run_foreach (frame, &run->frames) {
        const char *module = run_module_name(run, run_frame_function(run, frame)->module);
        if (run->files.items[frame->file].is_user)
            strset_intern(&modules, module);
    }
    return json_of_strings(&modules.strings);
}

static void add_stacks(const struct run *run, FILE *stream)
{
    struct integers list = begin_integers("stack_callers", stream);
    for (uint32_t id = 0; id < run->stacks.count; id++)
        add_integer(&list, id - run->stacks.items[id].caller);
    json_end_list(stream);
    list = begin_integers("stack_frames", stream);
    vec_foreach (stack, &run->stacks)
        add_integer(&list, stack->frame);
    json_end_list(stream);
}

static void add_cells(const struct breakdown *breakdown, FILE *stream)
{
    const struct tally *slices = &breakdown->slices;
    AUTO_VEC struct u32_vec sizes = { 0 };
    vec_resize(&sizes, tuples_count(&slices->outer));
    struct integers list = begin_integers("cell_stacks", stream);
    uint32_t last_stack = 0;
    vec_foreach (position, &breakdown->order) {
        struct tally_cell cell = slices->cells.items[*position].key;
        add_integer(&list, cell.stack - (sizes.items[cell.outer]++ ? last_stack : 0));
        last_stack = cell.stack;
    }
    json_end_list(stream);
    list = begin_integers("slice_sizes", stream);
    vec_foreach (size, &sizes)
        add_integer(&list, *size);
    json_end_list(stream);
}

static void add_amounts(const struct breakdown *breakdown, FILE *stream)
{
    const struct sums *sums = &breakdown->slices.sums;
    struct integers list = begin_integers("cell_amounts", stream);
    for (size_t slot = 0; slot < sums->width; slot++) {
        vec_foreach (cell, &breakdown->order)
            add_integer(&list, sums->items[*cell * sums->width + slot]);
    }
    json_end_list(stream);
}

void breakdown_add_json(const struct breakdown *breakdown, FILE *stream)
{
    const struct run *run = breakdown->slices.run;
    json_t *metrics = json_array();
    run_foreach (metric, &run->metrics)
        json_array_append_new(metrics, json_of_metric(metric));
    json_add_member("metrics", metrics, stream);
    json_add_member("user_modules", json_of_user_modules(run), stream);
    json_add_member("bucket_microseconds", json_integer(breakdown->bucket_microseconds), stream);
    json_add_member("bucket_count", json_integer(breakdown->bucket_count), stream);
    json_add_member("slices", json_of_keys(&breakdown->slices), stream);
    json_add_member("places", json_of_walk(&breakdown->places), stream);
    json_add_member("loops", json_of_walk(&breakdown->loops), stream);
    add_stacks(run, stream);
    add_cells(breakdown, stream);
    add_amounts(breakdown, stream);
}
