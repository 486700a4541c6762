// A thread study as tables, and as remarks in words.
#pragma once

#include "analyze/table.h"
#include "analyze/threads/study.h"

struct thread_section {
    const char *name; // in JSON
    const char *title;
    void (*tabulate)(const struct thread_study *study, struct table *table);
};

// The first is that of the threads, which has them in the order of their ids.
extern const struct thread_section thread_sections[];
extern const size_t thread_section_count;

struct thread_summary {
    double parallelism;    // the threads of one recording that worked at once, on average
    double serial_share;   // of the elapsed time
    double rank_imbalance; // how much more the busiest rank works than the mean; NAN outside a job
    bool is_oversubscribed;
    struct strset remarks; // whole sentences
};

void thread_summary_init(struct thread_summary *summary, const struct thread_study *study);
void thread_summary_deinit(struct thread_summary *summary);

// "NAME/TID", after the rank in a job. It lives in `strings`.
const char *thread_label(const struct run *run, uint32_t thread, struct strset *strings);
