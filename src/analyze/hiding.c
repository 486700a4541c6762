#include "analyze/hiding.h"

#include <fnmatch.h>

#include "analyze/ownership.h"
#include "base/text.h"
#include "run/user_code.h"

enum verdict {
    UNJUDGED,
    SHOWN,
    HIDDEN,
};

struct rewriter {
    const struct hiding *hiding;
    struct run *run;
    struct ownership ownership;
    bool *is_used;                      // by glob
    uint8_t *verdicts[RUN_TABLE_COUNT]; // by the id of a module, file, function or inlined call
    struct id_map promoted;             // the functions made of inlined ones, by name and module
    VEC(struct place) shown;            // of the current frame, innermost first
};

void hiding_deinit(struct hiding *hiding)
{
    vec_deinit(&hiding->globs);
}

// Whether a glob matches a row: its name or its full name or, if it has none, an end of its path.
static bool matches(struct rewriter *rewriter, enum run_table table, uint32_t id, const char *text,
                    const char *other_text)
{
    uint8_t **verdicts = &rewriter->verdicts[table];
    *verdicts = *verdicts ?: new_array(uint8_t, rewriter->run->tables[table].count);
    if (!text || (*verdicts)[id] != UNJUDGED)
        return (*verdicts)[id] == HIDDEN;
    (*verdicts)[id] = SHOWN;
    const struct string_vec *globs = &rewriter->hiding->globs;
    for (size_t i = 0; i < globs->count; i++) {
        const char *glob = globs->items[i];
        bool is_match = other_text ? text_equal(glob, text) || text_equal(glob, other_text) ||
                                         fnmatch(glob, text, 0) == 0
                                   : path_matches_end(glob, text);
        if (is_match)
            (*verdicts)[id] = HIDDEN;
        rewriter->is_used[i] |= is_match;
    }
    return (*verdicts)[id] == HIDDEN;
}

static bool is_hidden(struct rewriter *rewriter, const struct place *place)
{
    const struct run *run = rewriter->run;
    if (place_is_marker(run, place))
        return false;
    const struct run_function *function = &run->functions.items[place->function];
    uint32_t module = function->module;
    uint32_t file = place->file ?: place->inlined ? 0 : function->file;
    bool is_match = matches(rewriter, RUN_MODULES, module, run->modules.items[module].path, NULL);
    is_match |= matches(rewriter, RUN_FILES, file, run->files.items[file].path, NULL);
    is_match |= matches(rewriter, place->inlined ? RUN_INLINES : RUN_FUNCTIONS,
                        place->inlined ?: place->function, place_function_name(run, place),
                        place_full_name(run, place));
    return is_match ||
           (rewriter->hiding->keeps_only_own && !ownership_has(&rewriter->ownership, place));
}

// Gives whether any of the frame's places is hidden. What was inlined into a hidden function goes
// with it, but for the user's code in a library's, such as a lambda in std::sort.
static bool list_shown(struct rewriter *rewriter, uint32_t frame)
{
    const struct run *run = rewriter->run;
    struct place place = place_of_frame(run, frame);
    size_t count = 0;
    rewriter->shown.count = 0;
    do {
        count++;
        if (!is_hidden(rewriter, &place))
            vec_push(&rewriter->shown, place);
    } while (place_step_out(run, &place));
    bool is_host_own = ownership_has(&rewriter->ownership, &place);
    while (rewriter->shown.count && vec_last(&rewriter->shown)->inlined &&
           (is_host_own || !ownership_has(&rewriter->ownership, vec_last(&rewriter->shown))))
        rewriter->shown.count--;
    return rewriter->shown.count < count;
}

static uint32_t add_function(struct run *run, struct run_function function)
{
    function.full_name = function.name;
    function.identity = (uint32_t)run->functions.count;
    vec_push(&run->functions, function);
    return function.identity;
}

// An inlined function takes the place of its hidden host.
static uint32_t promote(struct rewriter *rewriter, const struct place *place)
{
    struct run *run = rewriter->run;
    struct run_function function = { .name = place_function_name(run, place),
                                     .module = run->functions.items[place->function].module,
                                     .file = place->file };
    uint64_t key = (uint64_t)function.module << 32 | strset_find(&run->strings, function.name);
    uint32_t *id = id_map_get(&rewriter->promoted, key, NULL);
    return *id = *id ?: add_function(run, function);
}

static void rewrite_frame(struct rewriter *rewriter, struct run_frame *frame)
{
    struct run *run = rewriter->run;
    struct place outer = vec_pop(&rewriter->shown);
    if (outer.inlined)
        frame->function = promote(rewriter, &outer);
    frame->inlined = 0;
    while (rewriter->shown.count) {
        struct place inner = vec_pop(&rewriter->shown);
        struct run_inline call = { place_function_name(run, &inner), frame->inlined, outer.file,
                                   outer.line };
        frame->inlined = run_id(&run->inlines, vec_push(&run->inlines, call));
        outer = inner;
    }
    frame->file = outer.file;
    frame->line = outer.line;
}

static void rewriter_deinit(struct rewriter *rewriter)
{
    ownership_deinit(&rewriter->ownership);
    free(rewriter->is_used);
    array_foreach (verdicts, rewriter->verdicts)
        free(*verdicts);
    id_map_deinit(&rewriter->promoted);
    vec_deinit(&rewriter->shown);
}

static void add_notes(const struct rewriter *rewriter, struct strset *notes)
{
    const struct string_vec *globs = &rewriter->hiding->globs;
    for (size_t i = 0; i < globs->count; i++) {
        if (!rewriter->is_used[i])
            strset_printf(notes, "--hide '%s' matches no function, file or module of this run.",
                          globs->items[i]);
    }
    const struct run *run = rewriter->run;
    if (run->metrics.count > 1 && !run->metrics.items[1].has_callers) {
        strset_printf(notes, "This run has no callers, so hidden code is shown as " RUN_HIDDEN
                             " unless it was inlined.");
    }
}

void hiding_apply(const struct hiding *hiding, struct run *run, struct strset *notes)
{
    if (!hiding->globs.count && !hiding->keeps_only_own)
        return;
    AUTO(rewriter_deinit)
    struct rewriter rewriter = {
        hiding, run, { .run = run }, .is_used = new_array(bool, hiding->globs.count)
    };
    ownership_has(&rewriter.ownership, &(struct place){ 0 }); // which must see the frames unchanged
    AUTO_FREE bool *is_dropped = new_array(bool, run->frames.count + 1);
    for (uint32_t frame = 1; frame < run->frames.count; frame++) {
        if (!list_shown(&rewriter, frame))
            continue;
        is_dropped[frame] = !rewriter.shown.count;
        if (rewriter.shown.count)
            rewrite_frame(&rewriter, &run->frames.items[frame]);
    }
    struct run_function nobody = { .name = strset_intern(&run->strings, RUN_HIDDEN) };
    struct run_frame refuge = { .function = add_function(run, nobody) };
    run_drop_frames(run, is_dropped, run_id(&run->frames, vec_push(&run->frames, refuge)));
    add_notes(&rewriter, notes);
}
