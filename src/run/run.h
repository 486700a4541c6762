// A run in memory: everything in one or more run files but the samples, which are scanned.
//
// Each table is a vector indexed by id. Item 0 is all zeros, so a reference to nothing can be
// followed, and gives NULL names. Every reference has been checked, and so have the costs: none is
// negative, and their sum fits an int64_t. Several files load as one run, in which the code that
// they share has one set of ids. Equal strings have equal pointers. Totals are in no order.
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/strset.h"
#include "run/rows.h"

VEC_TYPE(run_rows, void);

// One of the files. It has the same position as its recording.
struct run_part {
    const char *path;
    int64_t started;             // tells this recording from a later one at the same path
    uint32_t bases[RUN_SAMPLES]; // by table: the rows that earlier files gave it
    struct u32_vec metrics;      // ids in the run, by id in the file
    VEC(int64_t) periods;        // by id in the file

    // The rows that it had when it was loaded. A file that is being recorded has more by now.
    int64_t stack_count;
    int64_t context_count;
    int64_t total_count; // as stored, which is not as loaded
    int64_t sample_count;
};

// What a function costs with its callees. Those of one identity count as one function, and each
// of them has its rows.
struct run_function_total {
    uint32_t function;
    uint32_t identity;
    uint32_t metric;
    int64_t samples;
    int64_t amount;
};

struct run {
    union {
        struct run_rows tables[RUN_SAMPLES];
        struct { // in the order of enum run_table
            VEC(struct run_recording) recordings;
            VEC(struct run_note) notes;
            VEC(struct run_machine) machines;
            VEC(struct run_cache) caches;
            VEC(struct run_ceiling) ceilings;
            VEC(struct run_insn_cost) insn_costs;
            VEC(struct run_geometry) geometries;
            VEC(struct run_message) messages;
            VEC(struct run_try) tries;
            VEC(struct run_try_fix) try_fixes;
            VEC(struct run_metric) metrics;
            VEC(struct run_process) processes;
            VEC(struct run_thread) threads;
            VEC(struct run_thread_name) thread_names;
            VEC(struct run_state) states;
            VEC(struct run_region) regions;
            VEC(struct run_reading) readings;
            VEC(struct run_module) modules;
            VEC(struct run_file) files;
            VEC(struct run_source) sources;
            VEC(struct run_producer) producers;
            VEC(struct run_function) functions;
            VEC(struct run_code) codes;
            VEC(struct run_label) labels;
            VEC(struct run_remark) remarks;
            VEC(struct run_inline) inlines;
            VEC(struct run_loop) loops;
            VEC(struct run_frame) frames;
            VEC(struct run_stride) strides;
            VEC(struct run_trip) trips;
            VEC(struct run_experiment) experiments;
            VEC(struct run_variant) variants;
            VEC(struct run_access_group) access_groups;
            VEC(struct run_hazard) hazards;
            VEC(struct run_type) types;
            VEC(struct run_member) members;
            VEC(struct run_object) objects;
            VEC(struct run_heap_use) heap_uses;
            VEC(struct run_datum) data;
            VEC(struct run_access) accesses;
            VEC(struct run_replay) replays;
            VEC(struct run_replay_site) replay_sites;
            VEC(struct run_replay_gain) replay_gains;
            VEC(struct run_stack) stacks;
            VEC(struct run_context) contexts;
            VEC(struct run_total) totals;
        };
    };
    VEC(struct run_part) parts;
    struct id_map source_by_line;
    struct id_map stride_by_frame; // the one that rests on most steps
    struct strset strings;
    bool has_full_names; // some function's differs from its name

    bool is_folded;                                 // see run/fold.h
    VEC(struct run_function_total) function_totals; // only if so; with no item for nothing
};

// Declares `row` as a pointer to each real row of a table in turn.
#define run_foreach(row, table)                                 \
    for (__typeof__(&*(table)->items) row = (table)->items + 1; \
         row < (table)->items + (table)->count; row++)

#define run_id(table, row) ((uint32_t)((row) - (table)->items))

MUST_CHECK struct error *run_load(const struct string_vec *paths, struct run **result);

// Loads the small tables alone, those before `end`; the others stay empty.
MUST_CHECK struct error *run_load_head(const char *path, enum run_table end, struct run **result);

void run_destroy(struct run *run);
DEFINE_AUTO_PTR(struct run, run_destroy)

// Calls `visit` with each sample, its ids being those of the run and its amount filled in.
// Stops at the first error that it returns.
typedef struct error *run_sample_visitor(void *context, const struct run_sample *sample);
MUST_CHECK struct error *run_scan_samples(const struct run *run, run_sample_visitor *visit,
                                          void *context);

// A row of any table but the samples.
const void *run_row(const struct run *run, enum run_table table, uint32_t id);

// The id of the metric with this name, or 0.
uint32_t run_find_metric(const struct run *run, const char *name);

// Whether it has `time`, and that from samples: payoff stat only counts it.
bool run_has_time_samples(const struct run *run);

// The file that a row came from or, in a table whose rows files share, the first that has it.
const struct run_part *run_part_of_row(const struct run *run, enum run_table table, uint32_t id);

// The stored text of a source line, or NULL.
const char *run_source_line(const struct run *run, uint32_t file, uint32_t line);

// Takes the frames that are marked out of every stack. A stack that has no other frame becomes
// `refuge`. Contexts keep their ids.
void run_drop_frames(struct run *run, const bool *is_dropped, uint32_t refuge);

// Call it after renumbering source lines.
void run_index_sources(struct run *run);

static inline const struct run_frame *run_stack_frame(const struct run *run, uint32_t stack)
{
    return &run->frames.items[run->stacks.items[stack].frame];
}

static inline const struct run_function *run_frame_function(const struct run *run,
                                                            const struct run_frame *frame)
{
    return &run->functions.items[frame->function];
}

// The base name of a module, or NULL for none.
const char *run_module_name(const struct run *run, uint32_t module);
