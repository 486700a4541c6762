// Names the place where heap blocks are allocated.
//
// It is the innermost line of the user's that is in no wrapper of the allocator. A function that
// makes an object for its caller serves many arrays, so its caller's line is part of the name.
#include "base/file.h"
#include "base/text.h"
#include "catalog/internal.h"
#include "run/user_code.h"

// A call, in a function that may have been inlined.
struct step {
    const char *function;
    struct source_line at;
    enum source_result result;
    struct code_point call;
};

// Goes outwards through the calls, and reads no more debug information than it must.
struct caller_walk {
    struct catalog *catalog;
    const struct code_point *calls;
    size_t count;
    size_t level; // among the inlined functions of the first call
};

static bool caller_walk_step(struct caller_walk *caller_walk, struct step *step)
{
    for (; caller_walk->count; caller_walk->calls++, caller_walk->count--, caller_walk->level = 0) {
        struct code_point call = *caller_walk->calls;
        if (!call.origin || !call.origin->image || is_runtime_module(call.origin->path))
            continue;
        struct catalog_module *module = catalog_module_of(caller_walk->catalog, call.origin);
        struct source_function outer = debuginfo_function(module->debuginfo, call.address);
        const struct function *symbol = symbols_find(module->symbols, call.address);
        struct source_place place = debuginfo_place(module->debuginfo, call.address);
        size_t level = caller_walk->level++;
        if (level > place.inline_count || !symbol)
            continue;
        bool is_inlined = level < place.inline_count;
        *step = (struct step){
            .function = is_inlined ? place.inlines[level].name ?: "[inlined]" : symbol->name,
            .at = level ? place.inlines[level - 1].call_at : place.at,
            .result = is_inlined ? place.inlines[level].result : outer.result,
            .call = call,
        };
        return true;
    }
    return false;
}

static bool is_users(const struct caller_walk *caller_walk, const struct step *step)
{
    if (!step->at.file)
        return !is_runtime_function(step->function) && !strcasestr(step->function, "alloc");
    return is_user_source(step->at.file, &caller_walk->catalog->options->user_code);
}

// A thread's first function returns void * too, so the outermost wrapper will do if nothing calls
// it.
static bool caller_walk_to_user(struct caller_walk *caller_walk, struct step *found)
{
    bool has_found = false;
    for (struct step step; caller_walk_step(caller_walk, &step);) {
        if (!is_users(caller_walk, &step))
            continue;
        *found = step;
        has_found = true;
        if (step.result != RESULT_RAW_MEMORY && !text_starts_with(step.function, "operator new"))
            break;
    }
    return has_found;
}

static bool is_constructor(const char *function)
{
    const char *colon = strrchr(function, ':');
    if (!colon)
        return false;
    const char *first = strstr(function, colon + 1);
    return strcmp(colon + 1, "new") == 0 || (first && first < colon);
}

// Of several calls on one line, all but the first that is seen get their columns.
static void spell_step(struct catalog *catalog, const struct step *step, struct strbuf *name)
{
    strbuf_join(name, " < ", step->function);
    if (!step->at.file || !step->at.line)
        return;
    strbuf_printf(name, " (%s:%u", path_base(step->at.file), step->at.line);
    uint32_t line = strset_add(&catalog->site_lines, strbuf_text(name), NULL);
    uint32_t *first = id_map_get(&catalog->site_columns, line, NULL);
    *first = *first ?: step->at.column;
    if (step->at.column && step->at.column != *first)
        strbuf_printf(name, ":%u", step->at.column);
    strbuf_puts(name, ")");
}

// The caller of a function that may be recursive.
static bool caller_walk_out_of(struct caller_walk *caller_walk, const struct step *inner,
                               struct step *caller)
{
    while (caller_walk_to_user(caller_walk, caller)) {
        if (!text_equal(caller->function, inner->function))
            return true;
    }
    return false;
}

uint32_t catalog_heap_site(struct catalog *catalog, const struct code_point *calls, size_t count)
{
    struct caller_walk caller_walk = { catalog, calls, count, 0 };
    struct step site, caller;
    if (!caller_walk_to_user(&caller_walk, &site))
        return catalog_plain_object(catalog, RUN_OBJECT_HEAP, "[other heap blocks]");
    AUTO(strbuf_deinit) struct strbuf name = { 0 };
    spell_step(catalog, &site, &name);
    if ((site.result == RESULT_POINTER || is_constructor(site.function)) &&
        caller_walk_out_of(&caller_walk, &site, &caller))
        spell_step(catalog, &caller, &name);

    struct catalog_module *module = catalog_module_of(catalog, site.call.origin);
    struct run_object row = {
        .kind = RUN_OBJECT_HEAP,
        .name = strbuf_text(&name),
        .function = catalog_function_at(catalog, module, site.call.address)->id,
        .file = catalog_file_id(catalog, module, site.at.file),
        .line = site.at.line,
        .size = RUN_UNKNOWN,
    };
    catalog_want_source(catalog, (struct catalog_place){ 0, row.file, row.line });
    return run_writer_intern(catalog->writer, RUN_OBJECTS, &row);
}
