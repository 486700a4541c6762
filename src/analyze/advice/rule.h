// What a rule of advice works with. To add a rule, write a file with one function of this type,
// declare it here, and give it a row in advice.c.
#pragma once

#include "analyze/advice/advice.h"
#include "analyze/advice/hot_spots.h"
#include "analyze/loops/evidence.h"

typedef void advice_rule(struct evidence *evidence, struct advice *advice);

advice_rule advise_brief_threads;
advice_rule advise_threads;
advice_rule advise_mpi_wait;
advice_rule advise_io_wait;
advice_rule advise_page_faults;
advice_rule advise_syscalls;
advice_rule advise_unoptimized;
advice_rule advise_allocation;
advice_rule advise_library_calls;
advice_rule advise_denormals;
advice_rule advise_access_patterns;
advice_rule advise_sharing;
advice_rule advise_layout;
advice_rule advise_latency;
advice_rule advise_branches;
advice_rule advise_bandwidth;
advice_rule advise_short_loops;
advice_rule advise_division;
advice_rule advise_dependency;
advice_rule advise_scalar;
advice_rule advise_searches;
advice_rule advise_throughput;
advice_rule advise_small_calls;
advice_rule advise_unforeseen_exits;

// Adds a finding at the hot spot's place, with its share and no gain. The pointer lasts until the
// next is added.
struct finding *advice_add(struct advice *advice, const struct evidence *evidence,
                           const char *cause, const struct hot_spot *hot_spot);

void advice_explain(struct advice *advice, struct finding *finding, const char *format, ...)
    PRINTF_LIKE(3);

// Sets the gain to what it would be if all the hot spot's time were saved, as an upper bound.
void finding_bound_gain(struct finding *finding, const struct evidence *evidence,
                        const struct hot_spot *hot_spot);
