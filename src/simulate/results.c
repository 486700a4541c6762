// The program can write to its counters, if only by a wild pointer, so no id in them is trusted.
#include "simulate/results.h"

struct tally {
    const struct inventory *inventory;
    struct sim_count_vec *counts;
    uint32_t *in_root;        // for each instruction, 1 + the position of its count, or 0
    struct id_map in_context; // likewise for the other contexts
};

static struct sim_count *count_of(struct tally *tally, uint32_t instruction, uint32_t context)
{
    uint32_t *position = &tally->in_root[instruction];
    if (context != GUEST_ROOT_CONTEXT)
        position = id_map_get(&tally->in_context, (uint64_t)context << 32 | instruction, NULL);
    if (!*position) {
        vec_push(tally->counts,
                 (struct sim_count){ .instruction = instruction, .context = context });
        *position = (uint32_t)tally->counts->count;
    }
    return &tally->counts->items[*position - 1];
}

// Adds to all of a block's work but for its first `skipped` instructions.
static void add_work(struct tally *tally, uint32_t id, uint32_t context, uint32_t skipped,
                     uint64_t amount)
{
    size_t count;
    const uint32_t *members = inventory_members(tally->inventory, id, &count);
    for (size_t i = skipped; i < count; i++)
        count_of(tally, members[i], context)->executions += amount;
    uint32_t extra_of = tally->inventory->blocks.items[id].extra_of;
    if (extra_of)
        count_of(tally, extra_of, context)->extra += amount;
}

static void add_block(struct tally *tally, uint32_t id, uint32_t context, uint64_t amount)
{
    if (!amount || id >= tally->inventory->blocks.count)
        return;
    add_work(tally, id, context, 0, amount);
    uint32_t passed_branch = tally->inventory->blocks.items[id].passed_branch;
    if (passed_branch)
        count_of(tally, passed_branch, context)->not_taken += amount;
}

static uint32_t nodes_end(const struct guest_calls *calls)
{
    return MIN(GUEST_FIRST_NODE + calls->node_count, (uint32_t)ARRAY_SIZE(calls->nodes));
}

int sim_compare_places(const struct sim_instruction *a, const struct sim_instruction *b)
{
    if (a->origin != b->origin)
        return COMPARE((uintptr_t)a->origin, (uintptr_t)b->origin);
    return COMPARE(a->address, b->address);
}

static int compare_counts(const void *first, const void *second, void *instructions)
{
    const struct sim_count *a = first, *b = second;
    const struct sim_instruction *all = instructions;
    if (a->context != b->context)
        return COMPARE(a->context, b->context);
    return sim_compare_places(&all[a->instruction], &all[b->instruction]);
}

void sim_sort_counts(const struct inventory *inventory, struct sim_count_vec *counts)
{
    vec_sort_with(counts, compare_counts, inventory->instructions.items);
}

void sim_results_counts(const struct sim_results *results, struct sim_count_vec *counts)
{
    const struct inventory *inventory = results->inventory;
    const struct guest_calls *calls = &results->guest->calls;
    AUTO_FREE uint32_t *in_root = new_array(uint32_t, inventory->instructions.count);
    struct tally tally = { .inventory = inventory, .counts = counts, .in_root = in_root };
    counts->count = 0;
    for (uint32_t id = 1; id < inventory->blocks.count; id++)
        add_block(&tally, id, GUEST_ROOT_CONTEXT, results->guest->counts[id]);
    for (uint32_t i = GUEST_FIRST_NODE; i < nodes_end(calls); i++)
        add_block(&tally, calls->nodes[i].id, calls->nodes[i].context, calls->nodes[i].count);
    vec_foreach (exit, results->exits)
        add_work(&tally, exit->key.block, exit->key.context, exit->key.done, -exit->value);
    id_map_deinit(&tally.in_context);
    sim_sort_counts(inventory, counts);
}

struct site_walk {
    const struct sim_results *results;
    sim_site_visitor *visit;
    void *context;
};

// The last node whose sites do not begin after this one.
static const struct guest_node *node_of_site(const struct guest_calls *calls, uint32_t site)
{
    uint32_t low = GUEST_FIRST_NODE;
    uint32_t high = nodes_end(calls);
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (calls->nodes[middle].first_site <= site)
            low = middle;
        else
            high = middle;
    }
    return &calls->nodes[low];
}

// Gives the site's place in the inventory, or 0.
static uint32_t resolve_site(const struct sim_results *results, uint32_t site,
                             uint32_t *calling_context)
{
    const struct inventory *inventory = results->inventory;
    const struct guest_calls *calls = &results->guest->calls;
    *calling_context = calls->node_count ? GUEST_TRUNCATED_CONTEXT : GUEST_ROOT_CONTEXT;
    if (site >= GUEST_FIRST_CONTEXT_SITE) {
        const struct guest_node *node = node_of_site(calls, site);
        if (node->id >= inventory->blocks.count)
            return 0;
        size_t at = inventory->blocks.items[node->id].first_site + (site - node->first_site);
        site = at < inventory->block_sites.count ? inventory->block_sites.items[at] : 0;
        *calling_context = node->context;
    }
    return site < inventory->sites.count ? site : 0;
}

static void visit_site(void *context, uint32_t site, const struct site_counts *counts)
{
    const struct site_walk *walk = context;
    uint32_t calling_context;
    site = resolve_site(walk->results, site, &calling_context);
    if (site)
        walk->visit(walk->context, walk->results->inventory->sites.items[site], calling_context,
                    counts);
}

static void add_streaks(void *context, uint32_t site, struct site_streaks streaks)
{
    const struct site_walk *walk = context;
    struct sim_streak_vec *all = walk->context;
    uint32_t calling_context;
    site = resolve_site(walk->results, site, &calling_context);
    if (site)
        vec_push(all, (struct sim_streaks){ walk->results->inventory->sites.items[site].instruction,
                                            calling_context, streaks });
}

void sim_results_streaks(const struct sim_results *results, struct sim_streak_vec *streaks)
{
    struct site_walk walk = { results, .context = streaks };
    models_thread_collect_streaks(guest_trace(results->guest), add_streaks, &walk);
    vec_sort(streaks, compare_u32);
}

void sim_results_sites(const struct sim_results *results, sim_site_visitor *visit, void *context)
{
    struct site_walk walk = { results, visit, context };
    models_thread_collect(guest_trace(results->guest), visit_site, &walk);
}

uint32_t sim_results_caller(const struct sim_results *results, uint32_t *context)
{
    const struct guest_calls *calls = &results->guest->calls;
    if (*context < GUEST_FIRST_NODE || *context >= nodes_end(calls))
        return 0;
    const struct guest_node *node = &calls->nodes[*context];
    uint32_t instruction = node->id & ~GUEST_CALL_NODE;
    if (node->context >= *context || instruction >= results->inventory->instructions.count)
        return 0;
    *context = node->context;
    return instruction;
}

static void ignore_site(void *context UNUSED, uint32_t site UNUSED,
                        const struct site_counts *counts UNUSED)
{
}

void sim_results_reset(const struct sim_results *results)
{
    struct guest_thread *guest = results->guest;
    memset(guest->counts, 0, results->inventory->blocks.count * sizeof *guest->counts);
    for (uint32_t i = GUEST_FIRST_NODE; i < nodes_end(&guest->calls); i++) {
        if (!(guest->calls.nodes[i].id & GUEST_CALL_NODE))
            guest->calls.nodes[i].count = 0;
    }
    models_thread_collect(guest_trace(guest), ignore_site, NULL);
    models_thread_collect_streaks(guest_trace(guest), NULL, NULL);
}
