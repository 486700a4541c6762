#include "try/step_command.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "try/words.h"

void step_command_deinit(struct step_command *command)
{
    vec_deinit(&command->argv);
    vec_deinit(&command->env);
}

void variant_environment(const struct project *project, struct variant *variant,
                         const struct string_vec *env, const char *folder,
                         struct string_vec *result)
{
    struct shadow *shadow = &variant->shadow;
    vec_foreach (setting, env) {
        // The job server that these name has gone.
        if (!text_starts_with(*setting, "MAKEFLAGS=") &&
            !text_starts_with(*setting, "CARGO_MAKEFLAGS="))
            vec_push(result, *setting);
    }
    env_put(result, arena_printf(&shadow->arena, "PWD=%s", shadow_path(shadow, folder)));
    env_put(result, project->scratch->tmp_setting);
    env_put(result, "CCACHE_DISABLE=1");
}

const char *variant_raw_profile(struct variant *variant)
{
    return arena_printf(&variant->shadow.arena, "%s.profraw", variant->shadow.prefix);
}

const char *variant_merged_profile(struct variant *variant)
{
    return arena_printf(&variant->shadow.arena, "%s.profdata", variant->shadow.prefix);
}

const char *cargo_profile(const struct step *step)
{
    vec_foreach (word, &step->argv) {
        if (text_equal(*word, "--release") || text_equal(*word, "-r"))
            return "release";
        if (text_starts_with(*word, "--profile="))
            return strchr(*word, '=') + 1;
        if (text_equal(*word, "--profile") && word < vec_last(&step->argv))
            return word[1];
    }
    return "dev";
}

const char *cargo_setting(const char *flag)
{
    static const char *const keys[] = { "-Copt-level=*", "-Ccodegen-units=*", "-Clto=*",
                                        "-Cpanic=*" };
    return text_matches_any(flag, keys, ARRAY_SIZE(keys)) ? flag + strlen("-C") : NULL;
}

static void set_cargo_key(struct step_command *command, const struct step *step,
                          const char *setting, struct arena *arena)
{
    char *variable = arena_printf(arena, "CARGO_PROFILE_%s_%s", cargo_profile(step), setting);
    for (char *letter = variable; *letter != '='; letter++)
        *letter = *letter == '-' ? '_' : (char)toupper((unsigned char)*letter);
    env_put(&command->env, variable);
}

static void finish_cargo(struct step_command *command, struct variant *variant,
                         const struct step *step, const struct string_vec *flags)
{
    struct arena *arena = &variant->shadow.arena;
    const char *target = shadow_path(&variant->shadow, step->output);
    env_put(&command->env, arena_printf(arena, "CARGO_TARGET_DIR=%s", target));
    env_put(&command->env, "CARGO_NET_OFFLINE=true");
    env_put(&command->env, "RUSTC_WRAPPER=");
    set_cargo_key(command, step, "debug=1", arena);
    set_cargo_key(command, step, "strip=none", arena);
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        if (text_equal(flag, "-C") && i + 1 < flags->count)
            flag = arena_printf(arena, "-C%s", flags->items[++i]);
        if (cargo_setting(flag))
            set_cargo_key(command, step, cargo_setting(flag), arena);
        else
            env_extend(&command->env, "RUSTFLAGS", " ", flag, arena);
    }
}

static enum tool tool_for(const struct project *project, remedy_set set, const struct step *step)
{
    remedy_foreach (remedy, project->remedies, set) {
        if (remedy->compiler && (step->tool == TOOL_GCC || step->tool == TOOL_CLANG))
            return text_equal(remedy->compiler, "clang") ? TOOL_CLANG : TOOL_GCC;
    }
    return step->tool;
}

remedy_set project_effective(const struct project *project, remedy_set set)
{
    unsigned tools = 0;
    vec_foreach (step, &project->build.steps)
        tools |= step_compiles(step) ? 1U << tool_for(project, set, step) : 0;
    remedy_foreach (remedy, project->remedies, set) {
        if (remedy->flags.count && !(remedy->tools & tools))
            set &= ~remedy_bit(project->remedies, remedy);
    }
    return set;
}

static void choose_compiler(struct step_command *command, const struct project *project,
                            struct variant *variant, const struct step *step)
{
    command->tool = tool_for(project, variant->remedies, step);
    if (command->tool == step->tool)
        return;
    const char *name = !step->is_cxx                 ? tool_compiler_name(command->tool)
                       : command->tool == TOOL_CLANG ? "clang++"
                                                     : "g++";
    command->path = find_on_path(name, &variant->shadow.arena) ?: name;
    command->argv.items[0] = command->path;
    command->is_changed = true;
}

static void add_guidance(const struct step_command *command, struct variant *variant,
                         struct string_vec *flags)
{
    struct arena *arena = &variant->shadow.arena;
    bool gathers = variant->guidance != GUIDANCE_USE;
    if (command->tool == TOOL_CLANG) {
        vec_push(flags, gathers ? "-fprofile-generate"
                                : arena_printf(arena, "-fprofile-use=%s",
                                               variant_merged_profile(variant)));
    } else if (gathers) {
        vec_push(flags, "-fprofile-generate");
    } else {
        vec_push(flags, "-fprofile-use");
        vec_push(flags, "-fprofile-correction");
        vec_push(flags, "-Wno-missing-profile");
    }
}

static void list_flags(const struct step_command *command, const struct project *project,
                       struct variant *variant, const struct step *step, struct string_vec *flags)
{
    unsigned tool = 1U << command->tool;
    remedy_set applied = 0;
    remedy_foreach (remedy, project->remedies, variant->remedies) {
        bool applies = project_applies(project, remedy, step);
        if (applies || (step->links && remedy->is_global))
            applied |= remedy_bit(project->remedies, remedy);
        if (remedy->is_guided && (applies || step->links) && command->tool != TOOL_RUSTC)
            add_guidance(command, variant, flags);
        if (step->links && (remedy->tools & tool))
            words_append(flags, &remedy->link_flags);
    }
    remedies_list_flags(project->remedies, applied, tool, flags);
}

// A run path of the old kind is searched before LD_LIBRARY_PATH, which a wrapper script may set.
static void add_run_paths(struct step_command *command, const struct project *project,
                          struct variant *variant)
{
    struct shadow *shadow = &variant->shadow;
    AUTO_VEC struct string_vec paths = { 0 };
    vec_foreach (library, &project->build.steps) {
        AUTO_FREE char *folder = path_folder(library->output);
        if (library->is_shared)
            words_add(&paths,
                      arena_printf(&shadow->arena, "-rpath=%s", shadow_path(shadow, folder)));
    }
    vec_foreach (path, &paths) {
        vec_push(&command->argv, "-Xlinker");
        vec_push(&command->argv, *path);
    }
    if (paths.count)
        vec_push(&command->argv, "-Wl,--disable-new-dtags");
}

// A macro's value goes into the program, so it must not name the shadow.
static void copy_words(struct step_command *command, const struct project *project,
                       struct variant *variant, const struct step *step, bool sets_level)
{
    static const char *const stripping[] = { "-s", "-Wl,-s", "-Wl,--strip-all" };
    vec_push(&command->argv, step->argv.items[0]);
    for (const char **word = step->argv.items + 1; word <= vec_last(&step->argv); word++) {
        bool is_macro = text_starts_with(*word, "-D") || text_equal(word[-1], "-D");
        bool strips = step->links && text_matches_any(*word, stripping, ARRAY_SIZE(stripping));
        if (strips || (sets_level && text_equal(*word, "-O")))
            continue;
        vec_push(&command->argv,
                 is_macro ? *word
                          : shadow_rewrite(&variant->shadow, *word, &project->build.folders));
    }
}

// rustc refuses -O beside -Copt-level.
static bool sets_rust_level(const struct project *project, const struct variant *variant)
{
    remedy_foreach (remedy, project->remedies, variant->remedies) {
        vec_foreach (flag, &remedy->flags) {
            if (strstr(*flag, "opt-level="))
                return true;
        }
    }
    return false;
}

static void finish_compiler(struct step_command *command, const struct project *project,
                            struct variant *variant, const struct step *step)
{
    struct shadow *shadow = &variant->shadow;
    if (command->tool == TOOL_RUSTC) {
        vec_push(&command->argv,
                 arena_printf(&shadow->arena, "--remap-path-prefix=%s=/", shadow->prefix));
        if (!step_has_flag(step, "-g") && !step_has_flag(step, "*debuginfo=*"))
            vec_push(&command->argv, "-Cdebuginfo=1");
        return;
    }
    vec_push(&command->argv,
             arena_printf(&shadow->arena, "-ffile-prefix-map=%s/=/", shadow->prefix));
    // Lines and inlined calls alone are quick to make, and let a winner's profile be compared.
    if (step_compiles(step))
        vec_push(&command->argv, variant->has_lines ? "-g" : "-g1");
    if (step->links && !step_has_flag(step, "-r") && !step_has_flag(step, "-static*"))
        add_run_paths(command, project, variant);
}

void step_command_init(struct step_command *command, const struct project *project,
                       struct variant *variant, const struct step *step)
{
    *command = (struct step_command){ .tool = step->tool, .path = step->path };
    variant_environment(project, variant, &step->env, step->folder, &command->env);
    copy_words(command, project, variant, step,
               step->tool == TOOL_RUSTC && sets_rust_level(project, variant));
    if (!tool_compiler_name(step->tool))
        return;
    choose_compiler(command, project, variant, step);
    AUTO_VEC struct string_vec flags = { 0 };
    list_flags(command, project, variant, step, &flags);
    command->is_changed |= flags.count > 0;
    if (step->tool == TOOL_CARGO) {
        finish_cargo(command, variant, step, &flags);
    } else {
        words_append(&command->argv, &flags);
        finish_compiler(command, project, variant, step);
    }
}
