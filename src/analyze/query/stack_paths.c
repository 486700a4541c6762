#include "analyze/query/stack_paths.h"

#include "analyze/query/heavy_paths.h"
#include "base/huge_pages.h"

// How many stacks ahead the look-up of a caller begins.
#define LOOKAHEAD 48

struct weigher {
    struct heavy_paths heavy;
    size_t slot;
    int64_t sum;
    uint32_t *weights; // by stack
};

static void weigher_deinit(struct weigher *weigher)
{
    heavy_paths_deinit(&weigher->heavy);
}

static void weigh_charges(void *context, const struct tally_charge *charges, size_t count)
{
    struct weigher *weigher = context;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&weigher->weights[charges[i].cell.stack]);
    for (const struct tally_charge *charge = charges; charge < charges + count; charge++) {
        int64_t amount = weigher->slot ? 0 : charge->cost.samples;
        amount += charge->cost.metric == weigher->slot ? charge->cost.amount : 0;
        uint32_t *weight = &weigher->weights[charge->cell.stack];
        *weight = weight_sum(*weight, heavy_paths_weigh(&weigher->heavy, amount));
        weigher->sum += amount;
    }
}

static void prefetch_caller(const struct tally *tally, const uint32_t *by_stack, size_t id)
{
    if (id < tally->stack_count)
        __builtin_prefetch(&by_stack[tally->stacks[id].caller]);
}

// A caller comes before its callees. So a stack's weight is whole by the time that it is reached
// backwards, and can give way to its hash when it is reached forwards.
static void weigh_paths(struct weigher *weigher, const struct tally *tally)
{
    uint32_t *values = weigher->weights;
    for (size_t id = tally->stack_count - 1; id > 0; id--) {
        prefetch_caller(tally, values, id - LOOKAHEAD);
        uint32_t *caller = &values[tally->stacks[id].caller];
        *caller = weight_sum(*caller, values[id]);
    }
    values[0] = 0;
    for (size_t id = 1; id < tally->stack_count; id++) {
        prefetch_caller(tally, values, id + LOOKAHEAD);
        uint32_t hash = values[tally->stacks[id].caller];
        size_t count;
        const uint32_t *inners = tally_path(tally, tally->stacks[id].frame, &count);
        while (count--)
            hash = heavy_paths_add(&weigher->heavy, hash, inners[count], values[id]);
        values[id] = hash;
    }
}

static uint32_t extend(struct path_map *paths, const struct heavy_paths *heavy, uint32_t path,
                       const uint32_t *inners, size_t count)
{
    while (count-- && !paths->items[path].value.is_light) {
        if (paths->items[path].key.inner == inners[count])
            continue;
        uint32_t hash = path_hash(paths->items[path].value.hash, inners[count]);
        path = path_map_position(paths, (struct path_step){ path, inners[count] });
        paths->items[path].value = (struct path_facts){ hash, is_light_path(heavy, hash) };
    }
    return path;
}

struct error *stack_paths_init(struct stack_paths *paths, struct tally *tally, size_t slot,
                               double least_share)
{
    uint32_t *of_stack = new_array(uint32_t, tally->stack_count);
    prefer_huge_pages(of_stack, tally->stack_count * sizeof *of_stack);
    *paths = (struct stack_paths){ .of_stack = of_stack };
    AUTO(weigher_deinit) struct weigher weigher = { .slot = slot, .weights = of_stack };
    if (least_share > 0) {
        heavy_paths_init(&weigher.heavy, tally->whole.items[slot]);
        TRY(tally_charges(tally, weigh_charges, &weigher));
        heavy_paths_set_least(&weigher.heavy, (int64_t)(least_share * (double)weigher.sum));
        weigh_paths(&weigher, tally);
    }
    path_map_position(&paths->paths, (struct path_step){ .inner = NO_TUPLE });
    for (size_t id = 1; id < tally->stack_count; id++) {
        prefetch_caller(tally, of_stack, id + LOOKAHEAD);
        of_stack[id] = of_stack[tally->stacks[id].caller];
        if (paths->paths.items[of_stack[id]].value.is_light)
            continue;
        size_t count;
        const uint32_t *inners = tally_path(tally, tally->stacks[id].frame, &count);
        of_stack[id] = extend(&paths->paths, &weigher.heavy, of_stack[id], inners, count);
    }
    hash_index_deinit(&paths->paths.index);
    return NULL;
}

void stack_paths_deinit(struct stack_paths *paths)
{
    path_map_deinit(&paths->paths);
    free(paths->of_stack);
}
