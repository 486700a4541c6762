// A thread study for people and for scripts.
#pragma once

#include "analyze/threads/tables.h"
#include "analyze/threads/timeline.h"
#include "present/terminal.h"

struct threads_view {
    const struct thread_study *study;
    const struct thread_summary *summary;
    const struct timeline *timeline;
    size_t limit; // of the rows in each table; 0 for all
};

// How many slices a timeline should have to fit the terminal.
size_t threads_timeline_width(const struct terminal *terminal);

void threads_write_text(const struct threads_view *view, const struct terminal *terminal);

// Adds members to a document that has been begun.
void threads_add_json(const struct threads_view *view, FILE *stream);
