#include "run/inserter.h"

#include <signal.h>
#include <sys/param.h>

#include "run/database.h"

// About 10 ms of work, beside which a new thread costs little.
#define ROWS_PER_TURN 16384

static void queue_deinit(struct row_queue *queue)
{
    vec_deinit(&queue->entries);
    vec_deinit(&queue->rows);
    arena_deinit(&queue->contents);
}

static void copy_contents(const struct schema_table *table, char *row, struct arena *arena)
{
    for (size_t i = 0; i < table->field_count; i++) {
        void *value = row + table->fields[i].offset;
        if (table->fields[i].type == FIELD_TEXT) {
            const char **text = value;
            *text = arena_strdup(arena, *text);
        } else if (table->fields[i].type == FIELD_BYTES) {
            struct run_bytes *bytes = value;
            if (bytes->bytes)
                bytes->bytes = arena_copy(arena, bytes->bytes, bytes->size);
        }
    }
}

static void queue_add(struct row_queue *queue, enum run_table table, uint32_t id, const void *row)
{
    size_t offset = roundup(queue->rows.count, sizeof(uint64_t));
    vec_push(&queue->entries, (struct queued_row){ table, id, offset });
    vec_reserve(&queue->rows, offset + schema[table].row_size);
    queue->rows.count = offset + schema[table].row_size;
    memcpy(queue->rows.items + offset, row, schema[table].row_size);
    copy_contents(&schema[table], queue->rows.items + offset, &queue->contents);
}

static void *insert_rows_in_hand(void *context)
{
    struct row_clerk *clerk = context;
    struct row_queue *queue = &clerk->in_hand;
    vec_foreach (entry, &queue->entries) {
        const char *row = queue->rows.items + entry->offset;
        if (!clerk->failure && !row_batch_add(&clerk->batches[entry->table], entry->id, row))
            clerk->failure = database_error(clerk->database);
    }
    queue->entries.count = queue->rows.count = 0;
    arena_deinit(&queue->contents);
    return NULL;
}

static void await_thread(struct row_clerk *clerk)
{
    if (clerk->is_busy)
        pthread_join(clerk->thread, NULL);
    clerk->is_busy = false;
}

static void hand_over(struct row_clerk *clerk)
{
    await_thread(clerk);
    struct row_queue emptied = clerk->in_hand;
    clerk->in_hand = clerk->waiting;
    clerk->waiting = emptied;
}

// The thread blocks all signals, which are for the threads that expect them.
static bool start_thread(struct row_clerk *clerk)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    clerk->is_busy = pthread_create(&clerk->thread, NULL, insert_rows_in_hand, clerk) == 0;
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return clerk->is_busy;
}

void row_clerk_deinit(struct row_clerk *clerk)
{
    await_thread(clerk);
    array_foreach (batch, clerk->batches)
        row_batch_deinit(batch);
    queue_deinit(&clerk->waiting);
    queue_deinit(&clerk->in_hand);
    error_destroy(clerk->failure);
}

void row_clerk_add(struct row_clerk *clerk, enum run_table table, uint32_t id, const void *row)
{
    queue_add(&clerk->waiting, table, id, row);
    if (clerk->waiting.entries.count < ROWS_PER_TURN)
        return;
    hand_over(clerk);
    if (!start_thread(clerk))
        insert_rows_in_hand(clerk);
}

struct error *row_clerk_flush(struct row_clerk *clerk)
{
    hand_over(clerk);
    insert_rows_in_hand(clerk);
    array_foreach (batch, clerk->batches) {
        if (!clerk->failure && !row_batch_flush(batch))
            clerk->failure = database_error(clerk->database);
    }
    return take(&clerk->failure);
}
