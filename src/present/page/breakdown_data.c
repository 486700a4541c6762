#include "present/page/breakdown_data.h"

#include "present/json.h"

// Each distinct value once, and for each tuple the position of its own.
static json_t *json_of_key(const struct key *key, const struct tuples *tuples, size_t position)
{
    AUTO(tuples_deinit) struct tuples distinct = { .width = 1 };
    const struct column column = { .kind = key->kind };
    json_t *values = json_array();
    json_t *codes = json_array();
    for (uint32_t tuple = 0; tuple < tuples_count(tuples); tuple++) {
        const struct value *value = &tuples_at(tuples, tuple)[position];
        uint32_t code = tuples_add(&distinct, value);
        if (code == json_array_size(values))
            json_array_append_new(values, json_of_value(&column, *value));
        json_array_append_new(codes, json_integer(code));
    }
    return json_pack("{so so}", "values", values, "codes", codes);
}

static json_t *json_of_slices(const struct tally *tally)
{
    json_t *keys = json_object();
    vec_foreach (key, &tally->keys)
        json_object_set_new(keys, key->title, json_of_key(key->key, &tally->outer, key->position));
    return keys;
}

static json_t *json_of_numbers(const struct u32_vec *numbers)
{
    json_t *list = json_array();
    vec_foreach (number, numbers)
        json_array_append_new(list, json_integer(*number));
    return list;
}

void walk_add_json(const struct walk *walk, FILE *stream)
{
    json_t *keys = json_object();
    for (size_t i = 0; i < walk->keys.count; i++) {
        const struct walk_key *key = &walk->keys.items[i];
        json_object_set_new(keys, key->title, json_of_key(key->key, &walk->tuples, i));
    }
    json_add_member("keys", keys, stream);
    json_add_member("sizes", json_of_numbers(&walk->sizes), stream);
    json_add_member("steps", json_of_numbers(&walk->steps), stream);
}

static json_t *json_of_metric(const struct run_metric *metric)
{
    return json_pack("{so so so sb}", "name", json_of_text(metric->name), "unit",
                     json_of_text(metric->unit), "basis", json_of_text(basis_name(metric->basis)),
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
    json_add_member("slices", json_of_slices(&breakdown->slices), stream);
    json_add_member("stack_count", json_integer((json_int_t)breakdown->stacks.stacks.count),
                    stream);
}

static void write_integer(uint64_t integer, FILE *stream)
{
    for (; integer >= 0x80; integer >>= 7)
        fputc_unlocked((int)(integer & 0x7f) | 0x80, stream);
    fputc_unlocked((int)integer, stream);
}

// How many calls of the stack before each have returned; then each one's frame.
static void write_stacks(const struct stack_order *order, FILE *stream)
{
    vec_foreach (stack, &order->stacks)
        write_integer(stack->depth ? stack[-1].depth + 1 - stack->depth : 0, stream);
    vec_foreach (stack, &order->stacks)
        write_integer(stack->frame, stream);
}

// How many cells each slice has; then each cell's stack, less that of the one before in its slice.
static void write_cells(const struct breakdown *breakdown, FILE *stream)
{
    const struct cell_map *cells = &breakdown->slices.cells;
    AUTO_VEC struct u32_vec sizes = { 0 };
    vec_resize(&sizes, tuples_count(&breakdown->slices.outer));
    vec_foreach (cell, cells)
        sizes.items[cell->key.outer]++;
    vec_foreach (size, &sizes)
        write_integer(*size, stream);

    struct tally_cell last = { 0 };
    vec_foreach (position, &breakdown->order) {
        struct tally_cell cell = cells->items[*position].key;
        write_integer(cell.stack - (cell.outer == last.outer ? last.stack : 0), stream);
        last = cell;
    }
}

void breakdown_write_integers(const struct breakdown *breakdown, FILE *stream)
{
    const struct sums *sums = &breakdown->slices.sums;
    write_stacks(&breakdown->stacks, stream);
    write_cells(breakdown, stream);
    for (size_t slot = 0; slot < sums->width; slot++) {
        vec_foreach (cell, &breakdown->order)
            write_integer((uint64_t)sums->items[*cell * sums->width + slot], stream);
    }
}
