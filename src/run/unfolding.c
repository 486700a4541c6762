// Reads the stacks and costs that a folded run leaves in its file: see fold.h.
#include "base/huge_pages.h"
#include "base/progress.h"
#include "run/block.h"
#include "run/database.h"
#include "run/fold.h"
#include "run/scan.h"

struct unfolder {
    struct unfolding *unfolding;
    size_t id_counts[RUN_SAMPLES];
    uint32_t *roots; // by stack: the frame at its root
};

static struct error *add_stacks(void *context, void *rows, size_t count)
{
    struct unfolder *unfolder = context;
    struct unfolding *unfolding = unfolder->unfolding;
    TRY(schema_check_references(&schema[RUN_STACKS], RUN_STACKS, unfolder->id_counts, rows, count));
    for (const struct run_stack *stack = rows, *end = stack + count; stack < end; stack++) {
        uint32_t root = unfolder->roots[stack->caller];
        unfolder->roots[unfolding->stacks.count] = stack->caller ? root : stack->frame;
        unfolding->stacks.items[unfolding->stacks.count++] = *stack;
    }
    unfolder->id_counts[RUN_STACKS] += count;
    return NULL;
}

static uint32_t fold_stack(struct unfolder *unfolder, uint32_t id)
{
    struct folded_stack_map *folded = &unfolder->unfolding->folded_stacks;
    struct run_stack stack = unfolder->unfolding->stacks.items[id];
    if (stack.caller)
        stack.caller =
            folded_stack_map_position(folded, (struct run_stack){ 0, unfolder->roots[id] });
    return folded_stack_map_position(folded, stack);
}

static struct error *add_contexts(void *context, void *rows, size_t count)
{
    struct unfolder *unfolder = context;
    struct unfolding *unfolding = unfolder->unfolding;
    TRY(schema_check_references(&schema[RUN_CONTEXTS], RUN_CONTEXTS, unfolder->id_counts, rows,
                                count));
    struct run_context *contexts = rows;
    struct unfolded_context *added = &unfolding->contexts.items[unfolding->contexts.count];
    for (size_t i = 0; i < count; i++) {
        added[i].stack = contexts[i].stack;
        contexts[i].stack = fold_stack(unfolder, contexts[i].stack);
    }
    for (size_t i = 0; i < count; i++)
        added[i].context = folded_context_map_position(&unfolding->folded_contexts, contexts[i]);
    unfolding->contexts.count += count;
    return NULL;
}

static struct error *read_stacks(struct unfolding *unfolding, sqlite3 *database)
{
    const struct run *run = unfolding->run;
    const struct run_part *part = vec_last(&run->parts);
    size_t stacks = (size_t)part->stack_count + 1;
    size_t contexts = (size_t)part->context_count + 1;
    AUTO_FREE uint32_t *roots = new_array(uint32_t, stacks);
    vec_reserve(&unfolding->stacks, stacks);
    vec_reserve(&unfolding->contexts, contexts);
    prefer_huge_pages(roots, stacks * sizeof *roots);
    prefer_huge_pages(unfolding->stacks.items, stacks * sizeof *unfolding->stacks.items);
    prefer_huge_pages(unfolding->contexts.items, contexts * sizeof *unfolding->contexts.items);
    vec_resize(&unfolding->stacks, 1);
    vec_resize(&unfolding->contexts, 1);

    struct unfolder unfolder = { unfolding, { [RUN_STACKS] = 1 }, roots };
    for (enum run_table table = 0; table < RUN_STACKS; table++)
        unfolder.id_counts[table] = run->tables[table].count;
    TRY(table_read(database, &schema[RUN_STACKS], part->stack_count, NULL, add_stacks, &unfolder));
    TRY(table_read(database, &schema[RUN_CONTEXTS], part->context_count, NULL, add_contexts,
                   &unfolder));
    if (unfolding->contexts.count != contexts)
        return error_new("context lacks row %zu", unfolding->contexts.count);
    return NULL;
}

struct error *unfolding_init(struct unfolding *unfolding, const struct run *run)
{
    *unfolding = (struct unfolding){ .run = run };
    vec_foreach (stack, &run->stacks)
        folded_stack_map_position(&unfolding->folded_stacks, *stack);
    vec_foreach (context, &run->contexts)
        folded_context_map_position(&unfolding->folded_contexts, *context);
    const struct run_part *part = vec_last(&run->parts);
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(part_open(part, &database));
    return database_damaged(read_stacks(unfolding, database), part->path);
}

void unfolding_deinit(struct unfolding *unfolding)
{
    vec_deinit(&unfolding->stacks);
    vec_deinit(&unfolding->contexts);
    folded_stack_map_deinit(&unfolding->folded_stacks);
    folded_context_map_deinit(&unfolding->folded_contexts);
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
    const struct run *run = scan->unfolding->run;
    uint32_t last = 0;
    for (size_t i = 0; i < count; i++) {
        struct unfolded_context where = scan->unfolding->contexts.items[costs[i].cost.context];
        costs[i].stack = where.stack;
        costs[i].cost.context = where.context;
        last = MAX(last, where.context);
    }
    if (run->is_folded && last >= run->contexts.count)
        return error_new("its stored sums lack a context");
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

struct error *unfolding_scan(const struct unfolding *unfolding, unfolded_visitor *visit,
                             void *context)
{
    const struct run_part *part = vec_last(&unfolding->run->parts);
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(part_open(part, &database));
    uint64_t count = (uint64_t)(part->sample_count + part->total_count);
    struct scan scan = { unfolding, visit, context,
                         .progress = progress_begin("Reading samples", count) };
    int64_t cost_sum = 0;
    struct error *error = part_read_samples(part, database, &cost_sum, deliver_samples, &scan)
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
