// Makes stacks from a profile that has only each instruction's own cost and each call's total.
//
// What flows into a function is shared out among its instructions and calls. So own costs are
// exact, and so are the totals of functions and of calls, except within a cycle of recursion.
// Which of a function's callers led to which of its costs is not known, and is taken to be in
// proportion. A zeroed graph with its `width` set is empty and ready to use.
#pragma once

#include "base/map.h"
#include "run/writer.h"

#define GRAPH_NO_CALLEE UINT32_MAX

// An instruction's own costs, or those of its calls to one function.
struct graph_site {
    uint32_t function; // a position in `entries`
    uint32_t frame;
    uint32_t callee; // likewise, or GRAPH_NO_CALLEE
};

MAP_TYPE(graph_site_map, struct graph_site, int64_t); // how many calls

struct call_graph {
    size_t width;           // the number of metrics, whose ids count from 1
    struct u32_vec entries; // for each function, a frame that stands for it as a whole
    struct graph_site_map sites;
    VEC(int64_t) amounts; // `width` for each site
};

void call_graph_deinit(struct call_graph *graph);

// The caller makes sure that the sum of all that it adds fits an int64_t.
void call_graph_add(struct call_graph *graph, struct graph_site site, const int64_t *amounts,
                    int64_t calls);

// Writes the stacks and their costs. The counts of calls go to `calls_metric`, unless it is 0.
void call_graph_write(const struct call_graph *graph, struct run_writer *writer,
                      uint32_t calls_metric);
