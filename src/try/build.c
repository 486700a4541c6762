#include "try/build.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "target/procfs.h"
#include "try/files.h"
#include "try/words.h"

// The steps of one command, which its descendants belong to as well.
struct owner {
    uint64_t start_time; // tells the process from a later one with its id
    uint32_t first;
    uint32_t count;
};

MAP_TYPE(owner_map, uint64_t, struct owner);

struct watcher {
    struct scratch *scratch;
    struct build *build;
    struct owner_map owners; // by pid
};

static const struct owner *find_owner(const struct watcher *watcher, pid_t tid)
{
    // rustc reads its sources in a second thread.
    uint64_t group = 0;
    pid_t pid = procfs_status_field(tid, 0, "Tgid", 10, &group) ? (pid_t)group : tid;
    for (struct task_stat stat; pid > 1 && pid != getpid() && procfs_stat(pid, 0, &stat);
         pid = stat.parent_pid) {
        const struct owner *owner = owner_map_find(&watcher->owners, (uint64_t)pid);
        if (owner && owner->start_time == stat.start_time)
            return owner;
    }
    return NULL;
}

// A later system in the enum drives an earlier one, and is what the user edits.
static void note_system(struct build *build, const char *path)
{
    static const struct {
        const char *name;
        enum build_system system;
    } signs[] = {
        { "make", BUILD_MAKE },   { "gmake", BUILD_MAKE },  { "meson", BUILD_MESON },
        { "cmake", BUILD_CMAKE }, { "cargo", BUILD_CARGO },
    };
    array_foreach (sign, signs) {
        if (text_equal(path_base(path), sign->name))
            build->system = MAX(build->system, sign->system);
    }
}

static void note_exec(struct watcher *watcher, const struct file_call *call)
{
    struct build *build = watcher->build;
    struct arena *arena = &watcher->scratch->arena;
    struct task_stat stat;
    if (access(call->path, X_OK) < 0 || find_owner(watcher, call->tid))
        return;
    note_system(build, call->path);
    AUTO_VEC struct string_vec argv = { 0 };
    AUTO_VEC struct string_vec env = { 0 };
    AUTO_FREE char *link = xasprintf("/proc/%d/cwd", call->tid);
    AUTO_FREE char *folder = link_target(link);
    if (!step_may_be(call->path) || !folder || !procfs_stat(call->tid, 0, &stat) ||
        !intercept_read_strings(call->tid, call->argv, arena, &argv) ||
        !intercept_read_strings(call->tid, call->envp, arena, &env))
        return;

    size_t first = build->steps.count;
    steps_parse(arena_strdup(arena, call->path), arena_strdup(arena, folder), &argv, arena,
                &build->steps);
    for (size_t i = first; i < build->steps.count; i++)
        words_append(&build->steps.items[i].env, &env);
    if (build->steps.count > first) {
        *owner_map_get(&watcher->owners, (uint64_t)call->tid, NULL) =
            (struct owner){ stat.start_time, (uint32_t)first,
                            (uint32_t)(build->steps.count - first) };
    }
}

static void note_file(struct watcher *watcher, pid_t tid, const char *path, bool is_written)
{
    if (text_starts_with(path, "/usr/") && !text_starts_with(watcher->scratch->root, "/usr/"))
        return;
    AUTO_FREE char *real = is_written ? path_locate(path) : realpath(path, NULL);
    if (!real || !path_is_within(real, watcher->scratch->root))
        return;
    // gfortran writes x.mod0, and makes that x.mod only if the two differ.
    if (is_written && text_ends_with(real, "mod0"))
        real[strlen(real) - 1] = '\0';
    const struct owner *owner = find_owner(watcher, tid);
    if (!owner && !is_written)
        strset_add(&watcher->build->read, real, NULL);
    for (uint32_t i = 0; owner && i < owner->count; i++) {
        struct step *step = &watcher->build->steps.items[owner->first + i];
        strset_add(is_written ? &step->written : &step->read, real, NULL);
    }
}

static int observe(void *context, const struct file_call *call)
{
    if (call->action == FILE_EXEC)
        note_exec(context, call);
    if (call->action == FILE_READ || call->action == FILE_EXEC)
        note_file(context, call->tid, call->path, false);
    else if (call->action == FILE_WRITE || call->action == FILE_RENAME)
        note_file(context, call->tid, call->new_path ?: call->path, true);
    return 0;
}

// Make and Ninja also run what these two have generated.
static void note_generator(struct build *build, const struct step *step)
{
    AUTO_FREE char *meson = path_resolve(step->folder, "meson-private");
    if (step->output && strstr(step->output, "/CMakeFiles/"))
        build->system = MAX(build->system, BUILD_CMAKE);
    else if (access(meson, F_OK) == 0)
        build->system = BUILD_MESON;
}

static struct error *check_build(struct scratch *scratch, const struct outcome *outcome,
                                 const char *log, struct build *build)
{
    if (outcome->ending == ENDED_BY_USER)
        return error_new("interrupted during the build, before anything was tried");
    AUTO_FREE char *how = outcome_describe(outcome);
    if (outcome->status)
        return error_new("the build %s. Mend it so that it works by itself: %s\n%s", how,
                         build->command, log_tail(log, &scratch->arena) ?: "It printed nothing.");
    size_t compiling = 0;
    vec_foreach (step, &build->steps) {
        compiling += step_compiles(step);
        note_generator(build, step);
    }
    if (!compiling)
        return error_new("the build compiled nothing, so there is nothing to repeat with other "
                         "flags. Give --build a command that builds from scratch with gcc, clang, "
                         "gfortran or rustc, such as 'make -B' or 'cmake --build build "
                         "--clean-first'");
    build->seconds = outcome->seconds;
    vec_foreach (step, &build->steps)
        step->seconds = step_compiles(step) ? outcome->cpu_seconds / (double)compiling : 0;
    return NULL;
}

struct error *build_watch(struct scratch *scratch, const char *command, struct build *build)
{
    build->command = command;
    AUTO_VEC struct string_vec argv = { 0 };
    words_for_shell(command, &argv);
    struct watcher watcher = { scratch, .build = build };
    struct launch launch = {
        .argv = &argv,
        .env = &scratch->env,
        .folder = scratch->root,
        .output = scratch_file(scratch, "build.log"),
        .level = INTERCEPT_ALL,
        .handler = observe,
        .context = &watcher,
        .ends_gently = true,
    };
    // Cutting it short would leave the user's tree half built.
    struct outcome outcome;
    struct error *error = launcher_run(scratch->launcher, &launch, NO_DEADLINE, &outcome);
    owner_map_deinit(&watcher.owners);
    return error ?: check_build(scratch, &outcome, launch.output, build);
}

void build_deinit(struct build *build)
{
    vec_foreach (step, &build->steps)
        step_deinit(step);
    vec_deinit(&build->steps);
    strset_deinit(&build->read);
    vec_deinit(&build->products);
    vec_deinit(&build->folders);
    strset_deinit(&build->unrelated);
}

bool step_follows(const struct step *step, const struct step *earlier)
{
    if (!earlier->output)
        return false;
    if (step->tool == TOOL_ARCHIVER && text_equal(step->output, earlier->output))
        return true;
    return words_contain(&step->inputs, earlier->output) ||
           words_contain(&step->sources, earlier->output) ||
           (step_compiles(step) && !earlier->links && !text_equal(step->output, earlier->output) &&
            strset_find(&step->read, earlier->output) != HASH_ABSENT);
}

// In hexadecimal; NULL if the file has none.
static const char *build_id_of(const char *path, struct arena *arena)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    if (size > 0)
        text_add_hex(&text, bytes, (size_t)size);
    elf_end(elf);
    return text.count ? arena_strdup(arena, strbuf_text(&text)) : NULL;
}

// Cargo leaves this file at the top of its target folder.
static const char *cargo_folder_of(const char *path, struct arena *arena)
{
    char *folder = arena_strdup(arena, path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (access(arena_printf(arena, "%s/.rustc_info.json", folder), F_OK) == 0)
            return folder;
    }
    return NULL;
}

// The last step that made `path`, or a file that `path` is a copy of.
static struct step *find_maker(struct build *build, const char *path, const char **ids,
                               struct arena *arena)
{
    const char *id = build_id_of(path, arena);
    struct step *found = NULL;
    vec_foreach (step, &build->steps) {
        if (step->tool == TOOL_CARGO && id && cargo_folder_of(path, arena)) {
            step->output = cargo_folder_of(path, arena);
            found = step;
        } else if (step->links && text_equal(step->output, path)) {
            found = step;
        } else if (id && text_equal(ids[step - build->steps.items], id)) {
            found = found && text_equal(found->output, path) ? found : step;
        }
    }
    return found;
}

static void mark_needed(const struct step_vec *steps, size_t position, bool *is_needed)
{
    if (is_needed[position])
        return;
    is_needed[position] = true;
    AUTO(strset_deinit) struct strset met = { 0 };
    for (size_t i = position; i-- > 0;) {
        const struct step *earlier = &steps->items[i];
        bool is_latest = false;
        if (step_follows(&steps->items[position], earlier))
            strset_add(&met, earlier->output, &is_latest);
        if (is_latest)
            mark_needed(steps, i, is_needed);
    }
}

static void add_folder(struct build *build, const char *folder)
{
    vec_foreach (known, &build->folders) {
        if (path_is_within(folder, *known))
            return;
    }
    vec_push(&build->folders, folder);
}

static void keep_needed(struct scratch *scratch, const bool *is_needed, struct build *build)
{
    words_append(&build->folders, &scratch->root_names);
    size_t kept = 0;
    vec_foreach (step, &build->steps) {
        if (!is_needed[step - build->steps.items]) {
            // It may have built a generator, so only the whole build shows what a change does.
            vec_foreach (path, &step->read.strings)
                strset_add(&build->unrelated, *path, NULL);
            step_deinit(step);
            continue;
        }
        AUTO_FREE char *folder = path_folder(step->output);
        add_folder(build, step->folder);
        add_folder(build, arena_strdup(&scratch->arena, folder));
        build->steps.items[kept++] = *step;
    }
    build->steps.count = kept;
}

struct error *build_narrow(struct scratch *scratch, const struct strset *loaded,
                           struct build *build)
{
    struct arena *arena = &scratch->arena;
    struct step_vec *steps = &build->steps;
    bool *is_needed = arena_array(arena, bool, steps->count);
    const char **ids = arena_array(arena, const char *, steps->count);
    vec_foreach (step, steps)
        ids[step - steps->items] =
            step->links && step->output ? build_id_of(step->output, arena) : NULL;

    vec_foreach (name, &loaded->strings) {
        const char *path = arena_strdup(arena, *name);
        const struct step *maker = find_maker(build, path, ids, arena);
        if (!maker)
            continue;
        vec_push(&build->products,
                 (struct product){ path, maker->tool == TOOL_CARGO ? path : maker->output });
        mark_needed(steps, (size_t)(maker - steps->items), is_needed);
    }
    if (!build->products.count)
        return error_new("the program loaded nothing that the build linked, so rebuilding would "
                         "not change it. Name the program that '%s' makes, or leave --build out",
                         build->command);
    keep_needed(scratch, is_needed, build);
    return NULL;
}
