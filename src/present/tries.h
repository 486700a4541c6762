// What `payoff try` is doing, and what it found.
#pragma once

#include <jansson.h>

#include "analyze/tries.h"
#include "present/terminal.h"

// `path` is the run file's, or NULL if it was not saved.
void try_report_write_text(const struct try_report *report, const char *path,
                           const struct strset *notes, const struct terminal *terminal);
void try_report_write_json(const struct try_report *report, const char *path,
                           const struct strset *notes, FILE *stream);

// For `payoff advise`. They write nothing, or an empty list, if nothing was tried.
void tries_write_text(const struct try_report *report, const struct terminal *terminal);
void tries_add_json(const struct try_report *report, FILE *stream);

struct try_status {
    const char *activity;
    const char *subject;
    double seconds_left;
    const char *leader; // NULL while nothing is faster
    double speedup;
};

// On a terminal, one line of standard error that is drawn again and again. Elsewhere, a line
// whenever there is a new best. A zeroed one shows nothing.
struct try_progress {
    struct terminal terminal;
    bool is_live;
    bool is_drawn;
    char *leader;
};

// Says what is about to happen. `build` may be NULL.
void try_progress_begin(struct try_progress *progress, const char *build, double budget);
void try_progress_show(struct try_progress *progress, const struct try_status *status);
void try_progress_end(struct try_progress *progress);
