// Tarjan's algorithm, with a stack of its own in place of recursion.
#include "x86/cycles.h"

struct cycle_mark {
    uint32_t place;     // in `unplaced`, from 1; 0 until the block is visited
    uint32_t lowest;    // the lowest place that it is known to lead to
    uint32_t next_edge; // the successor to follow next
    bool is_open;       // in the part searched, and not yet in a component
};

void cycle_finder_init(struct cycle_finder *finder, const struct x86_cfg *cfg)
{
    *finder = (struct cycle_finder){
        .cfg = cfg,
        .marks = new_array(struct cycle_mark, cfg->blocks.count),
    };
}

void cycle_finder_deinit(struct cycle_finder *finder)
{
    free(finder->marks);
    vec_deinit(&finder->path);
    vec_deinit(&finder->unplaced);
}

static bool leads_to_itself(const struct x86_cfg *cfg, uint32_t block)
{
    x86_foreach_edge (to, &cfg->blocks.items[block].successors) {
        if (*to == block)
            return true;
    }
    return false;
}

static void visit(struct cycle_finder *finder, uint32_t block)
{
    vec_push(&finder->path, block);
    vec_push(&finder->unplaced, block);
    finder->marks[block].place = finder->marks[block].lowest = (uint32_t)finder->unplaced.count;
}

static void close_component(struct cycle_finder *finder, uint32_t root, struct block_sets *sets)
{
    size_t first = finder->marks[root].place - 1;
    bool is_cycle = finder->unplaced.count - first > 1 || leads_to_itself(finder->cfg, root);
    struct u32_vec set = { 0 };
    while (finder->unplaced.count > first) {
        uint32_t block = vec_pop(&finder->unplaced);
        finder->marks[block].is_open = false;
        if (is_cycle)
            vec_push(&set, block);
    }
    if (is_cycle) {
        vec_sort(&set, compare_u32);
        vec_push(sets, set);
    }
}

static void search_from(struct cycle_finder *finder, uint32_t root, struct block_sets *sets)
{
    visit(finder, root);
    while (finder->path.count) {
        uint32_t block = *vec_last(&finder->path);
        struct cycle_mark *mark = &finder->marks[block];
        const struct x86_edges *successors = &finder->cfg->blocks.items[block].successors;
        if (mark->next_edge == successors->count) {
            finder->path.count--;
            if (mark->lowest == mark->place)
                close_component(finder, block, sets);
            continue;
        }

        // An edge to a new block is met again once that block is done.
        uint32_t to = successors->items[mark->next_edge];
        const struct cycle_mark *next = &finder->marks[to];
        if (next->is_open && !next->place) {
            visit(finder, to);
            continue;
        }
        if (next->is_open)
            mark->lowest = MIN(mark->lowest, next->lowest);
        mark->next_edge++;
    }
}

void find_cycles(struct cycle_finder *finder, const struct u32_vec *blocks, uint32_t excluded,
                 struct block_sets *sets)
{
    vec_foreach (block, blocks)
        finder->marks[*block] = (struct cycle_mark){ .is_open = *block != excluded };
    vec_foreach (block, blocks) {
        if (finder->marks[*block].is_open)
            search_from(finder, *block, sets);
    }
}

void block_sets_deinit(struct block_sets *sets)
{
    vec_foreach (set, sets)
        vec_deinit(set);
    vec_deinit(sets);
}

bool block_set_has(const struct u32_vec *set, uint32_t block)
{
    return set->count && bsearch(&block, set->items, set->count, sizeof block, compare_u32);
}
