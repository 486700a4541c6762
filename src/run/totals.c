// Adds a file's costs up, to one total for each context and metric: see part_load_totals().
#include "run/block.h"
#include "run/scan.h"

// The totals of each context are a linked list.
struct adder {
    struct run *run;
    uint32_t context_base;
    uint32_t total_base;
    uint32_t *first;     // by context in the file
    struct u32_vec next; // by total in the file
};

static void adder_deinit(struct adder *adder)
{
    free(adder->first);
    vec_deinit(&adder->next);
}

static void add_cost(struct adder *adder, struct run_total cost)
{
    uint32_t *first = &adder->first[cost.context - adder->context_base];
    for (uint32_t id = *first; id; id = adder->next.items[id]) {
        struct run_total *total = &adder->run->totals.items[adder->total_base + id];
        if (total->metric == cost.metric) {
            total->samples += cost.samples;
            total->amount += cost.amount;
            return;
        }
    }
    vec_push(&adder->run->totals, cost);
    vec_push(&adder->next, *first);
    *first = (uint32_t)adder->next.count - 1;
}

static struct error *add_samples(void *adder, void *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_cost(adder, sample_cost((struct run_sample *)rows + i));
    return NULL;
}

static struct error *add_totals(void *adder, void *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_cost(adder, ((struct run_total *)rows)[i]);
    return NULL;
}

struct error *part_load_totals(struct run *run, const struct run_part *part, sqlite3 *database,
                               int64_t *cost_sum)
{
    AUTO(adder_deinit)
    struct adder adder = { run, part->bases[RUN_CONTEXTS], part->bases[RUN_TOTALS],
                           .first = new_array(uint32_t, (size_t)part->context_count + 1) };
    vec_resize(&adder.next, 1);
    if (blocks_are_in(database))
        TRY(part_read_samples(part, database, false, cost_sum, add_samples, &adder));
    return part_read_totals(part, database, cost_sum, add_totals, &adder);
}
