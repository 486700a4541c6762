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
#include "run/fold.h"

#define MOST_KEYS 24
#define TALLY_BATCH 64 // look-ups in a long run wait for memory, and so many can wait together

// Stands in a frame's path for a place that the filter leaves out.
#define NO_TUPLE UINT32_MAX
#define MANY_TUPLES (NO_TUPLE - 1)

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

// Some or all of a cell's costs, as a row of sums.
struct tally_share {
    struct tally_cell cell;
    const int64_t *amounts;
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

    const struct run_stack *stacks; // that cells refer to: the run's, until tally_unfold()
    size_t stack_count;
    struct unfolding *unfolding; // NULL until a folded run's costs must come from its file

    struct tally_path *paths; // by frame
    struct u32_vec path_items;
    uint32_t *sole_inners; // by frame: a path of one tuple, in a third of the cache; or MANY_TUPLES
};

// Borrows the run and the settings. Deinitialise the tally even after an error.
// Its cells and outer tuples can then be listed, but not looked up.
MUST_CHECK struct error *tally_init(struct tally *tally, const struct run *run,
                                    const struct settings *settings,
                                    const struct tally_options *options);
void tally_deinit(struct tally *tally);

// The two halves of tally_init(). In place of the second, a query whose memory is to follow the
// size of its answer takes the costs as they come, as often as it likes.
MUST_CHECK struct error *tally_prepare(struct tally *tally, const struct run *run,
                                       const struct settings *settings,
                                       const struct tally_options *options);
MUST_CHECK struct error *tally_add_up(struct tally *tally);

// Gives cells their whole stacks though the run is folded. Call it before any cost is taken.
MUST_CHECK struct error *tally_unfold(struct tally *tally);

// Visits each cost that the filters keep, at most TALLY_BATCH at a time.
typedef void charge_visitor(void *context, const struct tally_charge *charges, size_t count);
MUST_CHECK struct error *tally_charges(struct tally *tally, charge_visitor *visit, void *context);

// The same, but costs of one cell that come close together are added up first.
typedef void share_visitor(void *context, const struct tally_share *shares, size_t count);
MUST_CHECK struct error *tally_stream(struct tally *tally, share_visitor *visit, void *context);

// For a batch whose stacks are about to be walked.
void tally_prefetch(const struct tally *tally, const struct tally_share *shares, size_t count);

// Adds a cost to a row of sums that is as wide as the tally's.
void tally_add_cost(const struct tally *tally, struct sums *sums, size_t row,
                    const struct run_total *cost);

MUST_CHECK struct error *tally_apply_filters(struct tally *tally, const struct key_vec *filters,
                                             struct subject *subject, bool *is_kept);

// The subject's inner or outer tuple, or NO_TUPLE if a filter on that side leaves it out.
MUST_CHECK struct error *tally_find_tuple(struct tally *tally, struct subject *subject, bool inner,
                                          uint32_t *number);

// Visits each cost that the tally's filters keep, as a sample. One of a metric that is not sampled
// has no time, CPU or address. Not for a folded run.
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
    *count = 1;
    if (tally->sole_inners[frame] != MANY_TUPLES)
        return &tally->sole_inners[frame];
    *count = tally->paths[frame].count;
    return &tally->path_items.items[tally->paths[frame].first];
}

// The inner tuples of a whole stack, likewise. Each tally_step() moves `inner` to the next.
struct tally_walk {
    const struct tally *tally;
    uint32_t stack;
    const uint32_t *rest; // of the current frame's path
    size_t rest_count;
    uint32_t inner;
};

static inline struct tally_walk tally_walk(const struct tally *tally, uint32_t stack)
{
    return (struct tally_walk){ tally, stack, .inner = MANY_TUPLES };
}

static inline bool tally_step(struct tally_walk *walk)
{
    for (uint32_t former = walk->inner; walk->inner == former; walk->rest_count--) {
        if (!walk->rest_count) {
            if (!walk->stack)
                return false;
            struct run_stack stack = walk->tally->stacks[walk->stack];
            walk->rest = tally_path(walk->tally, stack.frame, &walk->rest_count);
            walk->stack = stack.caller;
        }
        walk->inner = *walk->rest++;
    }
    return true;
}

// Adds a column for each key, with one for the depth before the first inner key if asked.
void tally_add_columns(const struct tally *tally, bool has_depth, struct table *table);

// Fills those columns of a row, and gives the place after them. With `depth` negative it has none.
// With no `table` to keep it, text lasts as long as the tally.
struct value *tally_fill_keys(const struct tally *tally, uint32_t outer, uint32_t inner, int depth,
                              struct table *table, struct value *row);
