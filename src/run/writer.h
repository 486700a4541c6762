// Writes a run file. For one thread at a time.
//
// Adding never fails in the caller's sight: the first failure, such as a full disk, stops all
// writing and leaves the file as last committed, and run_writer_finish() reports it.
// Commands are stored as run/redaction.h leaves them.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "run/rows.h"

struct run_writer;

// Replaces whatever is at `path`, unless it fails to write there; see run_path_claim().
MUST_CHECK struct error *run_writer_create(const char *path, struct run_writer **result);
void run_writer_destroy(struct run_writer *writer);
DEFINE_AUTO_PTR(struct run_writer, run_writer_destroy)

// Adds a row, given as the table's struct, and gives its id. Not for totals or samples.
uint32_t run_writer_add(struct run_writer *writer, enum run_table table, const void *row);

// As run_writer_add(), but gives the id of the same row if this has added it before.
// For the tables whose rows have an identity (schema.c).
uint32_t run_writer_intern(struct run_writer *writer, enum run_table table, const void *row);

void run_writer_replace(struct run_writer *writer, enum run_table table, uint32_t id,
                        const void *row);

// Faster forms of interning, with bounded memory: after very many, a row may be stored twice.
uint32_t run_writer_stack(struct run_writer *writer, uint32_t caller, uint32_t frame);
uint32_t run_writer_context(struct run_writer *writer, struct run_context context);

// Adds a sample, and its amount to its context's total.
void run_writer_sample(struct run_writer *writer, const struct run_sample *sample);

// Adds to a total a cost that has no time or address.
void run_writer_cost(struct run_writer *writer, const struct run_total *cost);

// Fills an empty vector with the sum of each metric's amounts as they were added, by its id.
void run_writer_sums(struct run_writer *writer, struct u64_vec *sums);

// Multiplies the amounts of all the samples of a metric. Add no more of them afterwards.
void run_writer_scale(struct run_writer *writer, uint32_t metric, double factor);

// Adds a warning for the user. The same words are kept only once.
void run_writer_note(struct run_writer *writer, const char *format, ...) PRINTF_LIKE(2);

// Makes all that was added so far outlast payoff being killed.
void run_writer_commit(struct run_writer *writer);

// Commits, and says whether everything reached the file. For a long run it then stores the sums
// that make reports quick, which takes seconds for the longest.
MUST_CHECK struct error *run_writer_finish(struct run_writer *writer);
