// The critical chain is the cycle of dependencies with the most latency for each iteration that it
// spans. Charging each iteration the best ratio so far, any cycle that still gains is a slower
// one; Bellman and Ford's longest paths find it, and the search begins again until none gains.
#include "model/priced.h"

#define LEAST_GAIN 1e-6

struct node {
    double finish;
    const struct model_input *latest; // the input that set it, or NULL
    uint32_t walk;                    // the last walk to pass it, from 1
};

static bool relax(const struct priced_path *priced, double period, struct node *nodes)
{
    bool has_changed = false;
    for (uint32_t i = 0; i < priced->path->insns.count; i++) {
        model_foreach_input (input, &priced->path->insns.items[i]) {
            double latency = priced_latency(priced, i, input);
            double finish = nodes[input->producer].finish + latency - period * input->distance;
            if (latency >= 0 && finish > nodes[i].finish + LEAST_GAIN) {
                nodes[i].finish = finish;
                nodes[i].latest = input;
                has_changed = true;
            }
        }
    }
    return has_changed;
}

// A node on a cycle of latest inputs, or X86_NONE.
static uint32_t find_cycle(struct node *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        nodes[i].walk = 0;
    for (uint32_t start = 0; start < count; start++) {
        uint32_t at = start;
        for (; !nodes[at].walk && nodes[at].latest; at = nodes[at].latest->producer)
            nodes[at].walk = start + 1;
        if (nodes[at].walk == start + 1)
            return at;
    }
    return X86_NONE;
}

static int by_place(const void *a, const void *b)
{
    return COMPARE(((const struct model_link *)a)->insn, ((const struct model_link *)b)->insn);
}

static double record_cycle(const struct priced_path *priced, const struct node *nodes,
                           uint32_t start, struct model_estimate *estimate)
{
    double total = 0;
    estimate->chain.count = 0;
    estimate->chain_iterations = 0;
    uint32_t at = start;
    do {
        const struct model_input *input = nodes[at].latest;
        double latency = priced_latency(priced, at, input);
        vec_push(
            &estimate->chain,
            (struct model_link){ at, latency, input->kind == MODEL_INPUT_STORED, input->is_false });
        total += latency;
        estimate->chain_iterations += input->distance;
        at = input->producer;
    } while (at != start);
    vec_sort(&estimate->chain, by_place);
    return total / estimate->chain_iterations;
}

double priced_find_chain(const struct priced_path *priced, struct model_estimate *estimate)
{
    size_t count = priced->path->insns.count;
    AUTO_FREE struct node *nodes = new_array(struct node, count);
    double period = 0;
    while (relax(priced, period, nodes)) {
        uint32_t start = find_cycle(nodes, count);
        if (start != X86_NONE) {
            period = record_cycle(priced, nodes, start, estimate);
            memset(nodes, 0, count * sizeof *nodes);
        }
    }
    return period;
}
