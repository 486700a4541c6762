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
    struct row_inserter *inserter = context;
    struct row_queue *queue = &inserter->in_hand;
    vec_foreach (entry, &queue->entries) {
        const char *row = queue->rows.items + entry->offset;
        if (!inserter->failure && !row_batch_add(&inserter->batches[entry->table], entry->id, row))
            inserter->failure = database_error(inserter->database);
    }
    queue->entries.count = queue->rows.count = 0;
    arena_deinit(&queue->contents);
    return NULL;
}

static void await_thread(struct row_inserter *inserter)
{
    if (inserter->is_busy)
        pthread_join(inserter->thread, NULL);
    inserter->is_busy = false;
}

static void hand_over(struct row_inserter *inserter)
{
    await_thread(inserter);
    struct row_queue emptied = inserter->in_hand;
    inserter->in_hand = inserter->waiting;
    inserter->waiting = emptied;
}

// The thread blocks all signals, which are for the threads that expect them.
static bool start_thread(struct row_inserter *inserter)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    inserter->is_busy = pthread_create(&inserter->thread, NULL, insert_rows_in_hand, inserter) == 0;
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return inserter->is_busy;
}

void row_inserter_deinit(struct row_inserter *inserter)
{
    await_thread(inserter);
    array_foreach (batch, inserter->batches)
        row_batch_deinit(batch);
    queue_deinit(&inserter->waiting);
    queue_deinit(&inserter->in_hand);
    error_destroy(inserter->failure);
}

void row_inserter_add(struct row_inserter *inserter, enum run_table table, uint32_t id,
                      const void *row)
{
    queue_add(&inserter->waiting, table, id, row);
    if (inserter->waiting.entries.count < ROWS_PER_TURN)
        return;
    hand_over(inserter);
    if (!start_thread(inserter))
        insert_rows_in_hand(inserter);
}

struct error *row_inserter_flush(struct row_inserter *inserter)
{
    hand_over(inserter);
    insert_rows_in_hand(inserter);
    array_foreach (batch, inserter->batches) {
        if (!inserter->failure && !row_batch_flush(batch))
            inserter->failure = database_error(inserter->database);
    }
    return take(&inserter->failure);
}
