// Reads the stacks and costs that a folded run leaves in its file: see fold.h.
#include "base/huge_pages.h"
#include "base/progress.h"
#include "run/block.h"
#include "run/database.h"
#include "run/fold.h"
#include "run/scan.h"
#include "run/stored_sums.h"

struct filler {
    const struct schema_table *table;
    enum run_table own;
    size_t id_counts[RUN_SAMPLES];
    char *rows;
    size_t count;
};

static struct error *fill_rows(void *context, void *rows, size_t count)
{
    struct filler *filler = context;
    size_t size = filler->table->row_size;
    TRY(schema_check_references(filler->table, filler->own, filler->id_counts, rows, count));
    memcpy(filler->rows + filler->count * size, rows, count * size);
    filler->id_counts[RUN_STACKS] += filler->own == RUN_STACKS ? count : 0;
    filler->count += count;
    return NULL;
}

// Reads just so many rows into an array, after its item 0.
static struct error *fill(sqlite3 *database, struct filler filler, int64_t count)
{
    prefer_huge_pages(filler.rows, (size_t)count * filler.table->row_size);
    memset(filler.rows, 0, filler.table->row_size);
    filler.count = 1;
    TRY(table_read(database, filler.table, count, NULL, fill_rows, &filler));
    if ((int64_t)filler.count != count + 1)
        return error_new("%s lacks row %zu", filler.table->name, filler.count);
    return NULL;
}

struct error *unfolding_read_stacks(struct unfolding *unfolding, sqlite3 *database)
{
    const struct run *run = unfolding->run;
    int64_t count = vec_last(&run->parts)->stack_count;
    vec_reserve(&unfolding->stacks, (size_t)count + 1);
    unfolding->stacks.count = (size_t)count + 1;
    return fill(database,
                (struct filler){ &schema[RUN_STACKS],
                                 RUN_STACKS,
                                 { [RUN_FRAMES] = run->frames.count, [RUN_STACKS] = 1 },
                                 .rows = (char *)unfolding->stacks.items },
                count);
}

static struct error *read_contexts(struct unfolding *unfolding, sqlite3 *database, bool has_stacks)
{
    const struct run *run = unfolding->run;
    int64_t count = vec_last(&run->parts)->context_count;
    vec_reserve(&unfolding->contexts, (size_t)count + 1);
    unfolding->contexts.count = (size_t)count + 1;
    struct schema_table table = unfolded_context_table;
    table.field_count = has_stacks ? 2 : 1;
    size_t stacks = unfolding->stacks.count;
    return fill(database,
                (struct filler){ &table,
                                 RUN_TOTALS,
                                 { [RUN_STACKS] = stacks, [RUN_CONTEXTS] = run->contexts.count },
                                 .rows = (char *)unfolding->contexts.items },
                count);
}

struct error *unfolding_init(struct unfolding *unfolding, const struct run *run, bool has_stacks)
{
    *unfolding = (struct unfolding){ .run = run };
    const struct run_part *part = vec_last(&run->parts);
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(part_open(part, &database));
    if (!sums_are_in(database)) // payoff run is adding to it
        return error_new("%s changed while it was being read. Try again", part->path);
    if (has_stacks)
        TRY(database_damaged(unfolding_read_stacks(unfolding, database), part->path));
    return database_damaged(read_contexts(unfolding, database, has_stacks), part->path);
}

void unfolding_deinit(struct unfolding *unfolding)
{
    vec_deinit(&unfolding->stacks);
    vec_deinit(&unfolding->contexts);
}

struct scan {
    const struct unfolding *unfolding;
    unfolded_visitor *visit;
    void *context;
    struct progress progress;
    bool is_refused; // the error is the visitor's, and not the file's
};

static struct error *deliver(struct scan *scan, struct unfolded_cost *costs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct unfolded_context where = scan->unfolding->contexts.items[costs[i].cost.context];
        costs[i].stack = where.stack;
        costs[i].cost.context = where.context;
    }
    progress_add(&scan->progress, count);
    struct error *error = scan->visit(scan->context, costs, count);
    scan->is_refused = error;
    return error;
}

static struct error *deliver_samples(void *scan, void *rows, size_t count)
{
    const struct run_sample *samples = rows;
    struct unfolded_cost costs[BLOCK_ROWS];
    for (size_t i = 0; i < count; i++)
        costs[i] = (struct unfolded_cost){ sample_cost(&samples[i]), .sample = &samples[i] };
    return deliver(scan, costs, count);
}

static struct error *deliver_totals(void *scan, void *rows, size_t count)
{
    struct unfolded_cost costs[BLOCK_ROWS];
    for (size_t i = 0; i < count; i++)
        costs[i] = (struct unfolded_cost){ .cost = ((struct run_total *)rows)[i] };
    return deliver(scan, costs, count);
}

struct error *unfolding_scan(const struct unfolding *unfolding, bool has_details,
                             unfolded_visitor *visit, void *context)
{
    const struct run_part *part = vec_last(&unfolding->run->parts);
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(part_open(part, &database));
    uint64_t count = (uint64_t)(part->sample_count + part->total_count);
    struct scan scan = { unfolding, visit, context,
                         .progress = progress_begin("Reading samples", count) };
    int64_t cost_sum = 0;
    struct error *error =
        part_read_samples(part, database, has_details, &cost_sum, deliver_samples, &scan)
            ?: part_read_totals(part, database, &cost_sum, deliver_totals, &scan);
    progress_end(&scan.progress);
    return scan.is_refused ? error : database_damaged(error, part->path);
}

void stacks_prefetch(const struct run_stack *stacks, uint32_t *ids, size_t count)
{
    for (uint32_t any = 1; any;) {
        any = 0;
        for (size_t i = 0; i < count; i++)
            any |= ids[i] = stacks[ids[i]].caller;
    }
}
