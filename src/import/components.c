// Kosaraju's two walks, without recursion: a file may hold a chain of any length.
#include "import/components.h"

#define UNVISITED UINT32_MAX

struct walk {
    size_t node_count;
    struct u32_vec *unfollowed; // by node: the nodes that its edges lead to
    uint32_t *marks;            // by node
    struct u32_vec finished;
};

static struct walk walk_create(size_t node_count, const struct graph_edge_vec *edges,
                               bool is_backward)
{
    struct walk walk = { node_count, new_array(struct u32_vec, node_count),
                         .marks = new_array(uint32_t, node_count) };
    for (size_t node = 0; node < node_count; node++)
        walk.marks[node] = UNVISITED;
    vec_foreach (edge, edges) {
        struct u32_vec *targets = &walk.unfollowed[is_backward ? edge->to : edge->from];
        vec_push(targets, is_backward ? edge->from : edge->to);
    }
    return walk;
}

static void walk_deinit(struct walk *walk)
{
    for (size_t node = 0; node < walk->node_count; node++)
        vec_deinit(&walk->unfollowed[node]);
    free(walk->unfollowed);
    free(walk->marks);
    vec_deinit(&walk->finished);
}

// Marks all the unvisited nodes that can be reached from `start`.
static void visit(struct walk *walk, uint32_t start, uint32_t mark)
{
    if (walk->marks[start] != UNVISITED)
        return;
    AUTO_VEC struct u32_vec path = { 0 };
    walk->marks[start] = mark;
    vec_push(&path, start);
    while (path.count) {
        struct u32_vec *targets = &walk->unfollowed[*vec_last(&path)];
        if (!targets->count) {
            vec_push(&walk->finished, vec_pop(&path));
            continue;
        }
        uint32_t next = vec_pop(targets);
        if (walk->marks[next] == UNVISITED) {
            walk->marks[next] = mark;
            vec_push(&path, next);
        }
    }
}

uint32_t *components_find(size_t node_count, const struct graph_edge_vec *edges)
{
    AUTO(walk_deinit) struct walk forward = walk_create(node_count, edges, false);
    for (uint32_t node = 0; node < node_count; node++)
        visit(&forward, node, 0);
    AUTO(walk_deinit) struct walk backward = walk_create(node_count, edges, true);
    for (uint32_t number = 0; forward.finished.count; number++)
        visit(&backward, vec_pop(&forward.finished), number);
    return take(&backward.marks);
}
