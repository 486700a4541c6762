#include "workflow/try_hint.h"

#include <math.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "try/files.h"

#define LEAST_SECONDS 0.02
#define LEAST_SHARE 0.1

// A search runs the program about so often, and by default has so long.
#define USUAL_RUNS 40
#define USUAL_BUDGET 120

static bool is_built_here(const char *module)
{
    static const char *const installed[] = { "/usr/*", "/lib*",  "/bin/*",  "/sbin/*",
                                             "/opt/*", "/nix/*", "/snap/*", "*/site-packages/*" };
    return module && module[0] == '/' &&
           !text_matches_any(module, installed, ARRAY_SIZE(installed));
}

// The costliest of the user's own modules, if they take enough of the time.
static const char *find_own_module(const struct run *run)
{
    uint32_t metric = run_find_metric(run, "time");
    AUTO_FREE int64_t *times = new_array(int64_t, run->modules.count);
    int64_t total = 0;
    int64_t own = 0;
    uint32_t costliest = 0;
    run_foreach (cost, &run->totals) {
        uint32_t stack = run->contexts.items[cost->context].stack;
        uint32_t module = run_frame_function(run, run_stack_frame(run, stack))->module;
        total += cost->metric == metric ? cost->amount : 0;
        if (cost->metric != metric || !is_built_here(run->modules.items[module].path))
            continue;
        own += cost->amount;
        times[module] += cost->amount;
        costliest = times[module] > times[costliest] ? module : costliest;
    }
    return (double)own > LEAST_SHARE * (double)total ? run->modules.items[costliest].path : NULL;
}

static bool holds(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_resolve(folder, name);
    return entry_exists(path);
}

// NULL if the folder shows no sign of a build system.
static char *build_in(const char *folder, const char *module, const char *root)
{
    AUTO(strbuf_deinit) struct strbuf word = { 0 };
    text_add_shell_word(&word, path_from(folder, root));
    const char *name = strbuf_text(&word);
    bool is_root = text_equal(folder, root);
    if (holds(folder, "CMakeCache.txt"))
        return xasprintf("cmake --build %s --clean-first", name);
    if (holds(folder, "build.ninja"))
        return xasprintf("ninja -C %s -t clean && ninja -C %s", name, name);
    if (holds(folder, "Cargo.toml") && is_root)
        return xasprintf("cargo build%s", strstr(module, "/debug/") ? "" : " --release");
    if (holds(folder, "Makefile") || holds(folder, "makefile") || holds(folder, "GNUmakefile"))
        return is_root ? xstrdup("make -B") : xasprintf("make -B -C %s", name);
    return NULL;
}

// From the module's folder up to the current one.
static char *guess_build(const char *module)
{
    AUTO_FREE char *root = getcwd(NULL, 0);
    AUTO_FREE char *folder = path_folder(module);
    while (root && folder[0] && path_is_within(folder, root)) {
        char *command = build_in(folder, module, root);
        if (command)
            return command;
        *strrchr(folder, '/') = '\0';
    }
    return xstrdup("YOUR BUILD COMMAND");
}

static bool may_gain_without_build(const struct advice *advice)
{
    static const char *const causes[] = { "allocation", "page-faults", "tlb",
                                          "fork-join",  "affinity",    "spin" };
    vec_foreach (finding, &advice->findings) {
        if (text_matches_any(finding->cause, causes, ARRAY_SIZE(causes)))
            return true;
    }
    return false;
}

static void add_option(struct strbuf *command, const char *option, const char *value)
{
    text_add_shell_word(command, option);
    text_add_shell_word(command, value);
}

char *try_hint(const struct run *run, const struct advice *advice)
{
    const struct run_recording *recording = &run->recordings.items[1];
    double seconds = (double)recording->elapsed / (double)NS_PER_S;
    if (recording->scope || recording->status || recording->ranks || seconds < LEAST_SECONDS ||
        !recording->command)
        return NULL;
    const char *module = find_own_module(run);
    if (!module && !may_gain_without_build(advice))
        return NULL;

    AUTO(strbuf_deinit) struct strbuf command = { 0 };
    strbuf_puts(&command, "payoff try");
    AUTO_FREE char *build = module ? guess_build(module) : NULL;
    if (build)
        add_option(&command, "--build", build);
    struct stat status;
    AUTO_FREE char *input = link_target("/proc/self/fd/0");
    if (input && stat(input, &status) == 0 && S_ISREG(status.st_mode))
        add_option(&command, "--input", input);
    if (seconds * USUAL_RUNS > USUAL_BUDGET)
        strbuf_printf(&command, " --budget %.0f", 60 * ceil(seconds * USUAL_RUNS / 60));
    strbuf_printf(&command, " -- %s", recording->command);
    return strbuf_take(&command);
}
