// The step that every query begins with: it filters a run's costs, and adds them up into cells.
//
// Keys are of two kinds. An inner key, such as `function`, depends on a place alone, so it has a
// value at every frame of a stack; that is what inclusive costs and trees are made from. An outer
// key, such as `thread` or `t`, has one value for the whole cost. A cell is the costs that have the
// same stack and the same outer values. Samples are scanned only if a key needs them.
#pragma once

#include "analyze/query/keys.h"
#include "analyze/query/losses.h"
#include "analyze/query/tuples.h"
#include "analyze/run_kinds.h"
#include "base/map.h"

#define MOST_KEYS 24

// Stands in a frame's path for a place that the filter leaves out.
#define NO_TUPLE UINT32_MAX

struct tally_options {
    const char *by;    // a list of keys; may be NULL
    const char *where; // may be NULL
    bool keeps_stacks; // even with no inner key

    // A filter on places alone then chooses among the places of every stack, and not among stacks
    // by their innermost place. So a function's inclusive cost keeps what it calls.
    bool filters_places;

    const char *also_where; // a second condition; may be NULL
    bool wants_losses;      // see losses.h

    // If the run's files differ in their metrics, a row of sums then ends with the number of its
    // costs that came from each kind of file.
    bool counts_kinds;
};

struct tally_key {
    struct key *key;
    const char *title;
    bool is_inner;
    bool is_detail;
    size_t position; // in its tuple
};

struct tally_cell {
    uint32_t stack;
    uint32_t outer; // a tuple
};

struct tally_charge {
    struct tally_cell cell;
    struct run_total cost;
};

struct tally_path {
    uint32_t first; // in `path_items`
    uint32_t count;
};

VEC_TYPE(key_vec, struct key *);
MAP_TYPE(cell_map, struct tally_cell, bool);

struct tally {
    const struct run *run;
    struct key_table key_table;
    VEC(struct tally_key) keys; // as asked for, with those that they bring
    struct key_vec filters;     // on costs
    struct key_vec place_filters;
    unsigned inner_needs;
    unsigned outer_needs; // with the filter's
    bool keeps_stacks;
    struct why *why;      // NULL unless a row of sums has the slots of losses.h, after the metrics
    uint32_t time_metric; // for those
    struct run_kinds kinds;

    struct tuples inner;
    struct tuples outer;
    struct cell_map cells; // only if it keeps stacks; else a cell's number is its outer tuple's
    struct sums sums;      // by cell
    struct sums whole;     // one row: the whole run, unfiltered
    VEC(struct tally_charge) pending; // whose cells have yet to be looked up

    struct tally_path *paths; // by frame
    struct u32_vec path_items;
};

// Borrows the run and the settings. Deinitialise the tally even after an error.
// Its cells and outer tuples can then be listed, but not looked up.
MUST_CHECK struct error *tally_init(struct tally *tally, const struct run *run,
                                    const struct settings *settings,
                                    const struct tally_options *options);
void tally_deinit(struct tally *tally);

// Visits each cost that the tally's filters keep, as a sample. One of a metric that is not sampled
// has no time, CPU or address.
MUST_CHECK struct error *tally_scan(struct tally *tally, run_sample_visitor *visit, void *context);

// The key whose column has this title, or NULL.
const struct tally_key *tally_find_key(const struct tally *tally, const char *title);

static inline size_t tally_cell_count(const struct tally *tally)
{
    return tally->sums.count / tally->sums.width;
}

// The inner tuples of a frame, innermost place first, with no two in succession the same.
static inline const uint32_t *tally_path(const struct tally *tally, uint32_t frame, size_t *count)
{
    *count = tally->paths[frame].count;
    return &tally->path_items.items[tally->paths[frame].first];
}

// Adds a column for each key, with one for the depth before the first inner key if asked.
void tally_add_columns(const struct tally *tally, bool has_depth, struct table *table);

// Fills those columns of a row, and gives the place after them. With `depth` negative it has none.
// With no `table` to keep it, text lasts as long as the tally.
struct value *tally_fill_keys(const struct tally *tally, uint32_t outer, uint32_t inner, int depth,
                              struct table *table, struct value *row);
