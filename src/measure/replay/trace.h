// The instructions that a planner has executed since a stop, and how many of them a window can
// hold: its data must fit L1, its code the cache of decoded instructions, and its path the
// predictor.
#pragma once

#include "measure/replay/chain.h"
#include "measure/replay/tracer.h"
#include "measure/replay/window.h"

#define TRACE_MOST_SETS 256
#define TRACE_MOST_LINES 8192 // of data and code, in a window with string instructions

struct trace_event {
    const struct step *step;
    uint8_t cycles; // that it adds to the chain
    bool is_mispredicted;
    bool is_chase;
};

// Positions are those of events.
struct trace_line {
    uint32_t first;
    uint32_t last;
    uint32_t first_write; // UINT32_MAX for none
};

MAP_TYPE(trace_line_map, uint64_t, struct trace_line);

struct window_trace {
    const struct replayer *replayer;
    uint32_t most_mispredictions;
    struct predictor *predictor; // simulated; it lives from one window to the next
    struct u32_vec positions;    // by site or function id: scratch, all zeros between uses
    uint32_t most_lines;         // these three describe L1
    uint32_t sets;
    uint32_t ways;

    VEC(struct trace_event) events;
    uint32_t limit;      // the events that fit a window; 0 while all do
    const char *problem; // if the first that does not fit would fit no window
    uint32_t string_end; // the position after a string instruction that filled the window, or 0
    uint64_t fs_base;
    struct chain chain;
    struct trace_line_map lines;
    struct id_map pages;
    struct id_map jump_misses; // by site
    struct id_map code_lines;  // gives the position of its first use
    uint64_t last_code_line;
    bool is_in_new_line;
    uint32_t distinct; // instructions, roughly
    uint16_t set_lines[TRACE_MOST_SETS];
    uint32_t conflicts;      // lines beyond the ways of their set
    uint32_t mispredictions; // weighted by how hard they are to learn
};

void window_trace_init(struct window_trace *trace, const struct replayer *replayer,
                       uint32_t most_mispredictions);
void window_trace_deinit(struct window_trace *trace);

// Starts again, for the replayer's present thread.
void window_trace_reset(struct window_trace *trace);

// A block_visitor, whose context is the trace.
void window_trace_add(void *context, const struct block *block, const uint64_t *words,
                      uint64_t next);

// Fills a zeroed window with the first `length` events, which must not be all.
void window_trace_describe(struct window_trace *trace, uint32_t length, struct window *window);
