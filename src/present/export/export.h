// Other tools' file formats. To add one, write its function and give it a row in export.c.
#pragma once

#include "analyze/query/tally.h"

struct export_request {
    const struct run *run;
    const struct settings *settings;
    const char *where;    // may be NULL
    const char *metric;   // may be NULL
    struct strset *notes; // for what the format has no place to say
};

struct export_format {
    const char *name;
    struct error *(*write)(const struct export_request *request, FILE *stream);
    bool takes_metric;
    bool is_binary;
};

extern const struct export_format export_formats[];
extern const size_t export_format_count;

// The error lists the formats. `name` may be NULL.
MUST_CHECK struct error *export_find_format(const char *name, const struct export_format **format);

// The costs that the request's filter keeps, by stack. Deinitialise the tally even after an error.
MUST_CHECK struct error *export_tally(const struct export_request *request, struct tally *tally);

// The same, split also by a list of outer keys.
MUST_CHECK struct error *export_tally_by(const struct export_request *request, const char *keys,
                                         struct tally *tally);

// The id of the metric that was asked for, or else of the first.
MUST_CHECK struct error *export_choose_metric(const struct export_request *request, uint32_t *id);

// The program, the metric and its basis, and the filter. The caller frees it.
char *export_title(const struct export_request *request, uint32_t metric);

MUST_CHECK struct error *export_cachegrind(const struct export_request *request, FILE *stream);
MUST_CHECK struct error *export_callgrind(const struct export_request *request, FILE *stream);
MUST_CHECK struct error *export_folded(const struct export_request *request, FILE *stream);
MUST_CHECK struct error *export_pprof(const struct export_request *request, FILE *stream);
MUST_CHECK struct error *export_speedscope(const struct export_request *request, FILE *stream);
MUST_CHECK struct error *export_trace(const struct export_request *request, FILE *stream);
