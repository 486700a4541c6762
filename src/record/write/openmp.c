#include "record/write/openmp.h"

#include "run/user_code.h"

enum code_owner {
    OWNED_BY_PROGRAM,
    OWNED_BY_OPENMP,
    OWNED_BY_RUNTIME,
};

void openmp_deinit(struct openmp *openmp)
{
    vec_foreach (opener, &openmp->openers)
        vec_deinit(&opener->value);
    opener_map_deinit(&openmp->openers);
    id_map_deinit(&openmp->kinds);
    vec_deinit(&openmp->joined);
}

void openmp_forget(struct openmp *openmp, pid_t pid)
{
    for (size_t i = openmp->openers.count; i-- > 0;) {
        struct opener_map_entry *opener = &openmp->openers.items[i];
        if (opener->key.pid == pid) {
            vec_deinit(&opener->value);
            opener_map_remove(&openmp->openers, opener->key);
        }
    }
}

static enum code_owner owner_of(struct openmp *openmp, const struct code_origin *origin)
{
    if (origin->kind != CODE_FILE)
        return OWNED_BY_RUNTIME;
    bool is_new;
    uint32_t *owner = id_map_get(&openmp->kinds, (uintptr_t)origin, &is_new);
    if (is_new && is_runtime_module(origin->path))
        *owner = is_openmp_module(origin->path) ? OWNED_BY_OPENMP : OWNED_BY_RUNTIME;
    return *owner;
}

// The outermost frame that the OpenMP runtime called in the program. `is_opener` says whether the
// program had called the runtime.
static const struct raw_frame *find_body(struct openmp *openmp, const struct raw_sample *sample,
                                         bool *is_opener)
{
    const struct code_origin *last = NULL;
    bool is_in_runtime = false;
    *is_opener = false;
    for (size_t i = sample->depth; i-- > 0; last = sample->frames[i].origin) {
        if (sample->frames[i].origin == last)
            continue;
        enum code_owner owner = owner_of(openmp, sample->frames[i].origin);
        if (is_in_runtime && owner == OWNED_BY_PROGRAM)
            return &sample->frames[i];
        is_in_runtime = owner == OWNED_BY_OPENMP;
        *is_opener |= owner == OWNED_BY_PROGRAM;
    }
    return NULL;
}

static void append(struct frame_vec *frames, const struct raw_frame *first,
                   const struct raw_frame *end)
{
    for (const struct raw_frame *frame = first; frame < end; frame++)
        vec_push(frames, *frame);
}

void openmp_add_callers(struct openmp *openmp, struct catalog *catalog, struct raw_sample *sample)
{
    bool is_opener;
    const struct raw_frame *body =
        sample->is_truncated ? NULL : find_body(openmp, sample, &is_opener);
    if (!body)
        return;
    struct openmp_body key = {
        catalog_function_id(catalog, body->origin, body->address - body->is_return), sample->pid
    };
    struct frame_vec *callers = opener_map_get(&openmp->openers, key, NULL);
    if (is_opener) {
        callers->count = 0;
        append(callers, body + 1, sample->frames + sample->depth);
    } else if (callers->count) {
        openmp->joined.count = 0;
        append(&openmp->joined, sample->frames, body + 1);
        append(&openmp->joined, callers->items, callers->items + callers->count);
        // The callers are on another thread's stack, and take no room on this one.
        for (size_t i = openmp->joined.count - callers->count; i < openmp->joined.count; i++)
            openmp->joined.items[i].sp = body[1].sp;
        sample->frames = openmp->joined.items;
        sample->depth = openmp->joined.count;
    }
}
