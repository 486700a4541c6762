// Without its back edges an innermost loop has no cycle, so one search finds, for each block, the
// best way on to the header and how many ways there are.
#include "model/paths.h"

#include <math.h>

// A block is taken to be rare if its instructions have under this share of their due in samples.
#define RARE_SHARE 0.1
#define CALL_PENALTY 100.0
// Samples decide; calls and taken branches only break their ties.
#define SAMPLE_SCORE 1e9

struct node {
    double weight;
    double score; // of the best way from its start to the header
    double ways;
    uint32_t finished; // when the search left it, from 1
    bool is_seen;
};

struct search {
    const struct x86_cfg *cfg;
    const struct x86_loop *loop;
    struct node *nodes; // in the order of the loop's blocks
    double weight;
    double insn_count;
    uint32_t clock;
};

struct choice {
    uint32_t block;
    double score;
};

VEC_TYPE(choices, struct choice);

// NULL for a block outside the loop.
static struct node *node_of(const struct search *search, uint32_t block)
{
    const struct u32_vec *blocks = &search->loop->blocks;
    const uint32_t *found =
        bsearch(&block, blocks->items, blocks->count, sizeof block, compare_u32);
    return found ? &search->nodes[found - blocks->items] : NULL;
}

bool block_edge_is_taken(const struct x86_cfg *cfg, uint32_t from, uint32_t to)
{
    return !cfg->blocks.items[to].insn_count ||
           x86_block_end(&cfg->blocks.items[from]) != cfg->blocks.items[to].first_insn;
}

static void weigh_blocks(struct search *search, const struct model_weights *weights)
{
    vec_foreach (number, &search->loop->blocks) {
        const struct x86_block *block = &search->cfg->blocks.items[*number];
        struct node *node = node_of(search, *number);
        for (uint32_t i = block->first_insn; i < x86_block_end(block); i++)
            node->weight += weights->at(weights->context, search->cfg->insns.items[i].address);
        search->weight += node->weight;
        search->insn_count += block->insn_count;
    }
}

static double own_score(const struct search *search, uint32_t number)
{
    const struct x86_block *block = &search->cfg->blocks.items[number];
    double score = 0;
    for (uint32_t i = block->first_insn; i < x86_block_end(block); i++)
        score -= CALL_PENALTY * x86_flow_is_call(search->cfg->insns.items[i].flow);
    if (search->weight > 0) {
        double share = node_of(search, number)->weight / search->weight;
        score += SAMPLE_SCORE * (share - RARE_SHARE * block->insn_count / search->insn_count);
    }
    return score;
}

static int by_falling_score(const void *a, const void *b)
{
    return COMPARE(((const struct choice *)b)->score, ((const struct choice *)a)->score);
}

// The successors that lead on to the header, the best first.
static void list_choices(const struct search *search, uint32_t from, struct choices *choices)
{
    x86_foreach_edge (to, &search->cfg->blocks.items[from].successors) {
        const struct node *next = node_of(search, *to);
        double score = -(double)block_edge_is_taken(search->cfg, from, *to);
        if (*to == search->loop->header)
            vec_push(choices, (struct choice){ *to, score });
        else if (next && next->ways > 0 && next->finished < node_of(search, from)->finished)
            vec_push(choices, (struct choice){ *to, score + next->score });
    }
    vec_sort(choices, by_falling_score);
}

static void explore(struct search *search, uint32_t block)
{
    struct node *node = node_of(search, block);
    if (!node || node->is_seen)
        return;
    node->is_seen = true;
    x86_foreach_edge (to, &search->cfg->blocks.items[block].successors)
        explore(search, *to);
    node->finished = ++search->clock;

    AUTO_VEC struct choices choices = { 0 };
    list_choices(search, block, &choices);
    vec_foreach (choice, &choices)
        node->ways +=
            choice->block == search->loop->header ? 1 : node_of(search, choice->block)->ways;
    if (choices.count)
        node->score = own_score(search, block) + choices.items[0].score;
}

static void collect(const struct search *search, uint32_t block, struct u32_vec *trail,
                    struct block_paths *paths)
{
    vec_push(trail, block);
    AUTO_VEC struct choices choices = { 0 };
    list_choices(search, block, &choices);
    vec_foreach (choice, &choices) {
        if (paths->likeliest.count == MODEL_PATH_LIMIT)
            break;
        if (choice->block != search->loop->header) {
            collect(search, choice->block, trail, paths);
            continue;
        }
        uint32_t *copy = xmemdup(trail->items, trail->count * sizeof *copy);
        vec_push(&paths->likeliest, (struct u32_vec){ copy, trail->count, trail->count });
    }
    trail->count--;
}

void block_paths_init(struct block_paths *paths, const struct x86_loops *loops, uint32_t loop,
                      const struct model_weights *weights)
{
    struct search search = { .cfg = loops->cfg, .loop = &loops->loops.items[loop] };
    AUTO_FREE struct node *nodes = search.nodes = new_array(struct node, search.loop->blocks.count);
    if (weights)
        weigh_blocks(&search, weights);
    explore(&search, search.loop->header);

    *paths = (struct block_paths){
        .count = node_of(&search, search.loop->header)->ways,
        .main_share = NAN,
    };
    AUTO_VEC struct u32_vec trail = { 0 };
    collect(&search, search.loop->header, &trail, paths);
    if (search.weight > 0 && paths->likeliest.count) {
        paths->main_share = 0;
        vec_foreach (block, paths->likeliest.items)
            paths->main_share += node_of(&search, *block)->weight / search.weight;
    }
}

void block_paths_deinit(struct block_paths *paths)
{
    vec_foreach (path, &paths->likeliest)
        vec_deinit(path);
    vec_deinit(&paths->likeliest);
}
