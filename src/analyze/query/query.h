// The questions that `report` answers. Each fills an empty table, which then needs nothing else.
#pragma once

#include "analyze/query/settings.h"
#include "analyze/table.h"
#include "run/run.h"

struct query {
    const struct run *run;
    const struct settings *settings;
    struct view view;   // complete: its name is not looked up
    double least_share; // of a tree's branch, below which it is left out
    bool skips_zeros;   // leave out a flat row in which people would see only zeros

    // Unless NULL, query_flat() appends for each column how many files have what its figures need.
    struct u32_vec *holders;
};

// The key that gives each of the run's functions a row of its own, if they are in one module.
static inline const char *query_function_key(const struct run *run)
{
    return run->has_full_names ? "full_name" : "function";
}

// One row for each combination of the keys' values, with its self and inclusive costs.
// Under recursion, a cost counts once for a row.
MUST_CHECK struct error *query_flat(const struct query *query, struct table *table);

// The calling tree, depth first. A function that calls itself directly is one node.
MUST_CHECK struct error *query_top_down(const struct query *query, struct table *table);

// Each function with a cost of its own, and under it the callers through which that cost arose.
MUST_CHECK struct error *query_bottom_up(const struct query *query, struct table *table);

// A function's callers, itself, and its callees. Its inclusive cost is the sum of the callers', and
// also its self cost plus the callees'. So under recursion, the caller is that of the outermost
// call, and the callee that of the innermost.
MUST_CHECK struct error *query_callers(const struct query *query, const char *function,
                                       struct table *table);
