#include "analyze/ownership.h"

#include "analyze/library.h"
#include "base/text.h"
#include "run/user_code.h"

enum owner {
    OWNER_RUNTIME,
    OWNER_SYSTEM,
    OWNER_USER,
};

static const char *const system_folders[] = {
    "/usr/bin/*", "/usr/sbin/*", "/usr/lib*", "/bin/*", "/sbin/*", "/lib*", "*/.rustup/*",
};

// Who owns the functions of each module that have no lines. The caller frees the array.
static enum owner *find_module_owners(const struct run *run)
{
    enum owner *owners = new_array(enum owner, run->modules.count);
    run_foreach (module, &run->modules) {
        bool is_system = text_matches_any(module->path, system_folders, ARRAY_SIZE(system_folders));
        if (!is_runtime_module(module->path))
            owners[run_id(&run->modules, module)] = is_system ? OWNER_SYSTEM : OWNER_USER;
    }
    // Where the user's code has lines, what has none is a library that was linked in.
    run_foreach (frame, &run->frames) {
        if (run->files.items[frame->file].is_user)
            owners[run_frame_function(run, frame)->module] = OWNER_RUNTIME;
    }
    return owners;
}

// The caller frees the array.
static enum owner *find_function_owners(const struct run *run)
{
    AUTO_FREE enum owner *modules = find_module_owners(run);
    enum owner *functions = new_array(enum owner, run->functions.count);
    run_foreach (function, &run->functions) {
        if (!is_runtime_function(function->name) && !library_family_of(function->name))
            functions[run_id(&run->functions, function)] = modules[function->module];
    }
    return functions;
}

// The caller frees the array.
static enum owner *find_frame_owners(const struct run *run)
{
    AUTO_FREE enum owner *functions = find_function_owners(run);
    enum owner *owners = new_array(enum owner, run->frames.count);
    for (uint32_t id = 1; id < run->frames.count; id++) {
        struct place place = place_of_frame(run, id);
        if (place_find_user(run, &place))
            owners[id] = OWNER_USER;
        else if (!place.file)
            owners[id] = functions[place.function];
    }
    return owners;
}

static enum owner closest_owner(const struct run *run, const enum owner *frame_owners)
{
    enum owner closest = OWNER_SYSTEM;
    for (size_t id = 1; id < run->frames.count; id++)
        closest = MAX(closest, frame_owners[id]);
    return closest;
}

static bool *find_own_functions(const struct run *run)
{
    AUTO_FREE enum owner *frames = find_frame_owners(run);
    AUTO_FREE enum owner *functions = find_function_owners(run);
    enum owner wanted = closest_owner(run, frames);
    bool *is_own = new_array(bool, run->functions.count);
    run_foreach (function, &run->functions) {
        uint32_t id = run_id(&run->functions, function);
        is_own[id] = function->file
                         ? run->files.items[function->file].is_user
                         : functions[id] == wanted ||
                               text_equal(run_module_name(run, function->module), "[jit]");
    }
    return is_own;
}

void ownership_deinit(struct ownership *ownership)
{
    free(ownership->has_function);
    id_map_deinit(&ownership->has_inline);
}

static void note_inline(struct ownership *ownership, uint32_t inlined, uint32_t file)
{
    const struct run *run = ownership->run;
    if (inlined && file)
        *id_map_get(&ownership->has_inline, (uintptr_t)run->inlines.items[inlined].name, NULL) |=
            run->files.items[file].is_user;
}

static void judge_code_without_lines(struct ownership *ownership)
{
    ownership->has_function = find_own_functions(ownership->run);
    run_foreach (frame, &ownership->run->frames)
        note_inline(ownership, frame->inlined, frame->file);
    run_foreach (call, &ownership->run->inlines)
        note_inline(ownership, call->caller, call->file);
}

// LLVM gives no line to an instruction that several share. It is its function's, or else goes with
// the code that it was inlined into.
static bool has_inlined_place(struct ownership *ownership, struct place place)
{
    const char *name = place_function_name(ownership->run, &place);
    const uint32_t *known = id_map_find(&ownership->has_inline, (uintptr_t)name);
    if (known)
        return *known;
    return !is_runtime_function(name) && place_step_out(ownership->run, &place) &&
           ownership_has(ownership, &place);
}

bool ownership_has(struct ownership *ownership, const struct place *place)
{
    const struct run *run = ownership->run;
    if (place->file)
        return run->files.items[place->file].is_user;
    if (!ownership->has_function)
        judge_code_without_lines(ownership);
    if (place->inlined)
        return has_inlined_place(ownership, *place);
    return ownership->has_function[place->function] || place_is_marker(run, place);
}

uint32_t *find_own_stacks(const struct run *run)
{
    AUTO_FREE enum owner *owners = find_frame_owners(run);
    enum owner wanted = closest_owner(run, owners);

    uint32_t *own_stacks = new_array(uint32_t, run->stacks.count);
    for (uint32_t id = 1; id < run->stacks.count; id++) {
        const struct run_stack *stack = &run->stacks.items[id];
        own_stacks[id] = owners[stack->frame] == wanted ? id : own_stacks[stack->caller];
    }
    return own_stacks;
}
