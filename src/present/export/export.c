#include "present/export/export.h"

#include "base/text.h"

const struct export_format export_formats[] = {
    { "folded", export_folded, .takes_metric = true },
    { "pprof", export_pprof, .takes_metric = true, .is_binary = true },
    { "speedscope", export_speedscope, .takes_metric = true },
    { "trace", export_trace, .takes_metric = true },
    { "cachegrind", .write = export_cachegrind },
    { "callgrind", .write = export_callgrind },
};
const size_t export_format_count = ARRAY_SIZE(export_formats);

struct error *export_find_format(const char *name, const struct export_format **format)
{
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    array_foreach (candidate, export_formats) {
        *format = candidate;
        if (text_equal(candidate->name, name))
            return NULL;
        strbuf_join(&names, ", ", candidate->name);
    }
    if (!name)
        return error_usage("choose a format with --to. They are: %s", strbuf_text(&names));
    return error_usage("there is no format '%s'. They are: %s", name, strbuf_text(&names));
}

static struct error *check_metrics(const struct run *run)
{
    return run->metrics.count > 1 ? NULL : error_new("this run holds no metrics");
}

struct error *export_tally(const struct export_request *request, struct tally *tally)
{
    return export_tally_by(request, NULL, tally);
}

struct error *export_tally_by(const struct export_request *request, const char *keys,
                              struct tally *tally)
{
    struct tally_options options = { .by = keys, .where = request->where, .keeps_stacks = true };
    TRY(tally_init(tally, request->run, request->settings, &options));
    return check_metrics(request->run);
}

struct error *export_choose_metric(const struct export_request *request, uint32_t *id)
{
    TRY(check_metrics(request->run));
    *id = request->metric ? run_find_metric(request->run, request->metric) : 1;
    if (*id)
        return NULL;
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    run_foreach (metric, &request->run->metrics)
        strbuf_join(&names, ", ", metric->name);
    return error_usage("this run has no metric '%s' to export. It has: %s", request->metric,
                       strbuf_text(&names));
}

char *export_title(const struct export_request *request, uint32_t metric)
{
    const struct run_metric *row = &request->run->metrics.items[metric];
    return xasprintf("%s: %s (%s)%s%s", request->run->recordings.items[1].program, row->name,
                     basis_name(row->basis), request->where ? ", only where " : "",
                     request->where ?: "");
}
