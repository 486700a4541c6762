#include "import/import.h"

#include "analyze/overview.h"
#include "base/progress.h"
#include "binary/image.h"
#include "cli/options.h"
#include "cli/recording.h"
#include "run/source_map.h"

static void import_options_deinit(struct import_options *options)
{
    vec_deinit(&options->binaries);
    vec_deinit(&options->catalog.user_code);
    vec_deinit(&options->catalog.source_map);
}

static struct error *check_binaries(const struct string_vec *paths)
{
    vec_foreach (path, paths) {
        AUTO_PTR(image_destroy) struct image *image = NULL;
        TRY(error_wrap(image_open(*path, &image), "--binary"));
    }
    return NULL;
}

static struct error *parse(struct invocation *call, struct import_options *import, bool *is_quiet)
{
    const struct option options[] = {
        { "--output", "RUN", "The run file (default: FILE.N.payoff)", "-o",
          .text = &import->output },
        { "--binary", "FILE", "A profiled program or library, if it has moved; may be repeated",
          .list = &import->binaries },
        { "--note", "TEXT", "A label for the run", .text = &import->label },
        { "--user-code", "GLOB", "Count these source files as yours; may be repeated",
          .list = &import->catalog.user_code },
        { "--source-map", "OLD=NEW", "Look in NEW for sources that were built in OLD",
          .list = &import->catalog.source_map },
        { "--no-source", NULL, "Keep source text out of the run file",
          .flag = &import->catalog.omits_source },
        { "--quiet", NULL, "Print nothing but errors", "-q", .flag = is_quiet },
        { 0 },
    };
    TRY(options_parse(call, options));
    if (call->operands.count != 1)
        return error_usage("name one profile to import, as in: payoff import perf.data");
    import->input = call->operands.items[0];
    TRY(check_binaries(&import->binaries));
    return source_map_check(&import->catalog.source_map);
}

static struct error *summarise(const struct run *run, const char *path,
                               const struct terminal *terminal)
{
    AUTO(strset_deinit) struct strset notes = { 0 };
    overview_add_warnings(run, &notes);
    terminal_notes(terminal, &notes);
    terminal_paragraph(terminal, STYLE_PLAIN, "", "Saved %s.  Next: payoff report", path);
    return NULL;
}

static struct error *import(struct invocation *call)
{
    AUTO(import_options_deinit) struct import_options options = { 0 };
    bool is_quiet = false;
    TRY(parse(call, &options, &is_quiet));
    if (!is_quiet)
        progress_enable();
    AUTO_FREE char *path = NULL;
    TRY(import_profile(&options, &path));
    return is_quiet ? NULL : recording_show(path, summarise);
}

const struct command import_command = {
    .name = "import",
    .operands = "FILE",
    .summary = "Make a run from a profile by perf, Cachegrind, Callgrind or gprof",
    .details = "The format is told from the contents. FILE may be - for standard input. Of a "
               "damaged file, what comes before the damage is kept.",
    .examples = "payoff import perf.data -o before.payoff\n"
                "payoff import callgrind.out.4711\n"
                "payoff import gmon.out --binary ./program",
    .run = import,
};
