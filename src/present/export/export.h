// Other tools' file formats. To add one, write its function and give it a row in export.c.
#pragma once

#include "analyze/query/tally.h"

struct export_request {
    const struct run *run;
    const struct settings *settings;
    const char *where; // may be NULL
};

struct export_format {
    const char *name;
    struct error *(*write)(const struct export_request *request, FILE *stream);
};

// The error lists the formats. `name` may be NULL.
MUST_CHECK struct error *export_find_format(const char *name, const struct export_format **format);

// The costs that the request's filter keeps, by stack. Deinitialise the tally even after an error.
MUST_CHECK struct error *export_tally(const struct export_request *request, struct tally *tally);

MUST_CHECK struct error *export_cachegrind(const struct export_request *request, FILE *stream);
MUST_CHECK struct error *export_callgrind(const struct export_request *request, FILE *stream);
