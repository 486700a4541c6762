// Inserts a writer's rows, in the order given. When they come thick and fast, as in a simulation or
// an import, a second thread does so while the caller makes more.
//
// Between row_inserter_add() and row_inserter_flush(), the database is the inserter's alone.
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "run/batch.h"

struct queued_row {
    enum run_table table;
    uint32_t id;
    size_t offset;
};

struct row_queue {
    VEC(struct queued_row) entries;
    VEC(char) rows;
    struct arena contents; // their text and bytes
};

// A zeroed inserter needs only its database and its batches.
struct row_inserter {
    struct row_queue waiting;
    pthread_t thread;
    bool is_busy; // that thread has begun and has not been joined; all that follows is its own

    sqlite3 *database;
    struct row_batch batches[RUN_TABLE_COUNT];
    struct row_queue in_hand;
    struct error *failure;
};

// Drops the rows that still wait, and leaves the database open.
void row_inserter_deinit(struct row_inserter *inserter);

// Copies the row, and all that it points to.
void row_inserter_add(struct row_inserter *inserter, enum run_table table, uint32_t id,
                      const void *row);

// Returns once every row is in the database, or with the failure after which the rest were dropped.
MUST_CHECK struct error *row_inserter_flush(struct row_inserter *inserter);
