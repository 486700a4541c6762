#include "present/export/export.h"
#include "base/file.h"
#include "base/memory_file.h"
#include "base/text.h"
#include "cli/reading.h"
#include "run/database.h"

static struct error *save(const char *path, const char *bytes, size_t size)
{
    if (path)
        return file_write(path, bytes, size);
    return fwrite(bytes, 1, size, stdout) == size ? NULL : error_errno("writing the export");
}

// The export is made in memory, so that a mistake in --where leaves an earlier file as it was.
static struct error *convert(const struct export_format *format,
                             const struct export_request *request, const char *path)
{
    AUTO(memory_file_deinit) struct memory_file memory = { 0 };
    TRY(memory_file_open(&memory));
    struct error *error = format->write(request, memory.stream);
    TRY(memory_file_close(&memory, error));
    if (!memory.size)
        strset_printf(request->notes, "The export is empty: the run has no such costs%s.",
                      request->where ? " that the filter keeps" : "");
    return save(path, memory.bytes, memory.size);
}

static struct error *check_request(const struct export_format *format,
                                   const struct export_request *request, const char *path)
{
    if (request->metric && !format->takes_metric)
        return error_usage("a %s file holds every metric. Leave out --metric", format->name);
    if (!path && format->is_binary && isatty(STDOUT_FILENO))
        return error_usage("a %s file is not text. Give -o FILE", format->name);
    if (path && database_is_run_file(path))
        return error_usage("%s is a run file, which an export would destroy. Give -o another name",
                           path);
    return NULL;
}

static struct error *export(struct invocation *call)
{
    const char *name = NULL;
    const char *path = NULL;
    AUTO(settings_deinit) struct settings settings = { 0 };
    AUTO(strset_deinit) struct strset notes = { 0 };
    AUTO(hiding_deinit) struct hiding hiding = { 0 };
    struct export_request request = { .settings = &settings, .notes = &notes };
    const struct option options[] = {
        { "--to", "FORMAT", "folded, pprof, speedscope, trace, cachegrind or callgrind",
          .text = &name },
        { "-o", "FILE", "Where to write it (default: standard output)", .text = &path },
        { "--metric", "NAME", "What to weigh stacks by (default: the run's first metric)",
          .text = &request.metric },
        WHERE_OPTION(&request.where),
        HIDING_OPTIONS(&hiding),
        { 0 },
    };
    TRY(options_parse(call, options));
    path = text_equal(path, "-") ? NULL : path;
    const struct export_format *format;
    TRY(export_find_format(name, &format));
    TRY(check_request(format, &request, path));
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(settings_load(&settings, &notes));
    TRY(load_runs(&call->operands, &notes, &run));
    hiding_apply(&hiding, run, &notes);
    request.run = run;
    TRY(convert(format, &request, path));
    struct terminal errors = terminal_on(stderr);
    terminal_notes(&errors, &notes);
    return NULL;
}

const struct command export_command = {
    .name = "export",
    .operands = "[RUN...] --to FORMAT",
    .summary = "Write a run in another tool's format",
    .details = RUN_DETAILS,
    .examples = "payoff export --to folded | flamegraph.pl > flame.svg\n"
                "payoff export --to pprof -o profile.pb.gz && pprof -top profile.pb.gz\n"
                "payoff export --to cachegrind -o cachegrind.out && cg_annotate cachegrind.out\n"
                "payoff export --to callgrind -o callgrind.out --where \"module = 'xz'\"",
    .run = export,
};
