#include "analyze/query/walk.h"

#include "base/text.h"

static const struct {
    const char *title;
    const char *key;
    bool is_in[2]; // by kind
} all_keys[] = {
    { "module", "module", { true, true } },
    { "function", "full_name", { true, true } },
    { "own", "own", { true, true } },
    { "loop", "loop", { true, true } },
    { "loop_source", "loop_source", { [WALK_LOOPS] = true } },
    { "loop_file", "loop_file", { [WALK_LOOPS] = true } },
    { "loop_line", "loop_line", { [WALK_LOOPS] = true } },
    { "name", "function", { [WALK_INLINES] = true } },
    { "inline", "inline", { [WALK_INLINES] = true } },
    { "file", "file", { [WALK_INLINES] = true } },
    { "line", "line", { [WALK_INLINES] = true } },
    { "source", "source", { [WALK_INLINES] = true } },
    { "instruction", "instruction", { [WALK_INLINES] = true } },
};

#define FUNCTION_KEY 1

static struct error *add_step(struct walk *walk, struct place place)
{
    struct subject subject = key_table_subject(&walk->key_table);
    subject.place = place;
    struct value tuple[ARRAY_SIZE(all_keys)];
    for (size_t i = 0; i < walk->keys.count; i++) {
        const struct walk_key *key = &walk->keys.items[i];
        if (!place.inlined && text_equal(key->title, "inline"))
            tuple[i] = tuple[FUNCTION_KEY];
        else
            TRY(key_table_evaluate(&walk->key_table, key->key, &subject, &tuple[i]));
    }
    vec_push(&walk->steps, tuples_add(&walk->tuples, tuple));
    walk->sizes.items[place.frame]++;
    return NULL;
}

static struct error *walk_inlines(struct walk *walk, const struct run *run, struct place place)
{
    do
        TRY(add_step(walk, place));
    while (place_step_out(run, &place));
    return NULL;
}

static struct error *walk_loops(struct walk *walk, const struct run *run, struct place place)
{
    while (place_step_out(run, &place))
        continue;
    do
        TRY(add_step(walk, place));
    while ((place.loop = run->loops.items[place.loop].parent));
    return NULL;
}

struct error *walk_init(struct walk *walk, const struct run *run, enum walk_kind kind)
{
    *walk = (struct walk){ 0 };
    TRY(settings_load_built_in(&walk->settings));
    key_table_init(&walk->key_table, run, &walk->settings);
    array_foreach (row, all_keys) {
        if (!row->is_in[kind])
            continue;
        struct walk_key *key = vec_push(&walk->keys, (struct walk_key){ .title = row->title });
        TRY(key_table_find(&walk->key_table, row->key, &key->key));
    }
    walk->tuples.width = walk->keys.count;
    vec_resize(&walk->sizes, run->frames.count);

    AUTO_FREE bool *is_used = new_array(bool, run->frames.count);
    run_foreach (stack, &run->stacks)
        is_used[stack->frame] = true;
    for (uint32_t id = 1; id < run->frames.count; id++) {
        if (is_used[id])
            TRY((kind == WALK_LOOPS ? walk_loops : walk_inlines)(walk, run,
                                                                 place_of_frame(run, id)));
    }
    return NULL;
}

void walk_deinit(struct walk *walk)
{
    vec_deinit(&walk->steps);
    vec_deinit(&walk->sizes);
    tuples_deinit(&walk->tuples);
    vec_deinit(&walk->keys);
    key_table_deinit(&walk->key_table);
    settings_deinit(&walk->settings);
}
