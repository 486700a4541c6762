#include "present/export/export.h"

#include "base/text.h"

static const struct export_format formats[] = {
    { "cachegrind", export_cachegrind },
    { "callgrind", export_callgrind },
};

struct error *export_find_format(const char *name, const struct export_format **format)
{
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    array_foreach (candidate, formats) {
        *format = candidate;
        if (text_equal(candidate->name, name))
            return NULL;
        strbuf_join(&names, ", ", candidate->name);
    }
    if (!name)
        return error_usage("choose a format with --to. They are: %s", strbuf_text(&names));
    return error_usage("there is no format '%s'. They are: %s", name, strbuf_text(&names));
}

struct error *export_tally(const struct export_request *request, struct tally *tally)
{
    struct tally_options options = { .where = request->where, .keeps_stacks = true };
    TRY(tally_init(tally, request->run, request->settings, &options));
    return request->run->metrics.count > 1 ? NULL : error_new("this run holds no metrics");
}
