#include "import/call_graph.h"

#include "import/components.h"

// A part that would be less than this of the whole is not worth a stack of its own. Such parts
// are handed out whole, in turn, or the stacks would grow with the number of paths.
#define FINEST_SHARE 1e-4

// A cost on its way into a function.
struct inflow {
    int64_t amount;
    uint32_t caller;   // the stack of the call, or 0
    uint32_t function; // that was called
};

// Where some of it goes next.
struct outflow {
    int64_t amount;
    const struct graph_site *site;
};

// A function, or all those of a cycle.
struct junction {
    VEC(struct inflow) in;
    VEC(struct outflow) out;
};

// The flow of one metric through the graph.
struct flow {
    const struct call_graph *graph;
    struct run_writer *writer;
    uint32_t metric;
    const uint32_t *junction_of; // by function; callers come first
    struct junction *junctions;
    struct inflow *main_ways; // by junction: the largest of the first metric's inflows
    int64_t least_part;
};

void call_graph_deinit(struct call_graph *graph)
{
    vec_deinit(&graph->entries);
    graph_site_map_deinit(&graph->sites);
    vec_deinit(&graph->amounts);
}

void call_graph_add(struct call_graph *graph, struct graph_site site, const int64_t *amounts,
                    int64_t calls)
{
    size_t position = graph_site_map_position(&graph->sites, site);
    graph->sites.items[position].value += calls;
    vec_resize(&graph->amounts, graph->sites.count * graph->width);
    for (size_t i = 0; i < graph->width; i++)
        graph->amounts.items[position * graph->width + i] += amounts[i];
}

static void write_cost(struct run_writer *writer, uint32_t stack, uint32_t metric, int64_t amount)
{
    uint32_t context = run_writer_context(writer, (struct run_context){ .stack = stack });
    run_writer_cost(writer, &(struct run_total){ context, metric, .amount = amount });
}

// The way through a cycle is unknown, so the function that was entered seems to call the others.
static uint32_t stack_at(const struct flow *flow, const struct inflow *in,
                         const struct graph_site *site)
{
    uint32_t stack = in->caller;
    if (in->caller && in->function != site->function)
        stack = run_writer_stack(flow->writer, stack, flow->graph->entries.items[in->function]);
    return run_writer_stack(flow->writer, stack, site->frame);
}

static void move(struct flow *flow, struct inflow *in, struct outflow *out, int64_t amount)
{
    const struct graph_site *site = out->site;
    in->amount -= amount;
    out->amount -= amount;
    uint32_t stack = stack_at(flow, in, site);
    if (site->callee == GRAPH_NO_CALLEE) {
        write_cost(flow->writer, stack, flow->metric, amount);
        return;
    }
    uint32_t next = flow->junction_of[site->callee];
    struct inflow inflow = { amount, stack, site->callee };
    vec_push(&flow->junctions[next].in, inflow);
    if (flow->metric == 1 && amount > flow->main_ways[next].amount)
        flow->main_ways[next] = inflow;
}

static int by_falling_amount(const void *left, const void *right)
{
    return COMPARE(((const struct outflow *)right)->amount, ((const struct outflow *)left)->amount);
}

// What no call accounts for began here. Gives the larger of what comes in and what goes out.
static int64_t balance(struct junction *junction)
{
    int64_t incoming = 0;
    int64_t outgoing = 0;
    vec_foreach (in, &junction->in)
        incoming += in->amount;
    vec_foreach (out, &junction->out)
        outgoing += out->amount;
    if (outgoing > incoming)
        vec_push(&junction->in, (struct inflow){ .amount = outgoing - incoming });
    return MAX(incoming, outgoing);
}

static void share_in_proportion(struct flow *flow, struct junction *junction, int64_t whole)
{
    vec_sort(&junction->out, by_falling_amount);
    AUTO_FREE int64_t *wanted = new_array(int64_t, junction->out.count);
    for (size_t i = 0; i < junction->out.count; i++)
        wanted[i] = junction->out.items[i].amount;
    vec_foreach (in, &junction->in) {
        __int128 offered = in->amount;
        for (size_t i = 0; i < junction->out.count; i++) {
            int64_t part = (int64_t)(offered * wanted[i] / whole);
            if (part < flow->least_part)
                break;
            move(flow, in, &junction->out.items[i], part);
        }
    }
}

static void share_in_turn(struct flow *flow, struct junction *junction)
{
    size_t next = 0;
    vec_foreach (out, &junction->out) {
        while (out->amount) {
            struct inflow *in = &junction->in.items[next];
            if (in->amount)
                move(flow, in, out, MIN(in->amount, out->amount));
            else
                next++;
        }
    }
}

// A call within a cycle counts its costs again at each turn, so it is left out.
static void list_outflows(struct flow *flow)
{
    const struct call_graph *graph = flow->graph;
    int64_t whole = 0;
    for (size_t i = 0; i < graph->sites.count; i++) {
        const struct graph_site *site = &graph->sites.items[i].key;
        int64_t amount = graph->amounts.items[i * graph->width + flow->metric - 1];
        uint32_t junction = flow->junction_of[site->function];
        bool is_own = site->callee == GRAPH_NO_CALLEE;
        if (amount && (is_own || flow->junction_of[site->callee] != junction))
            vec_push(&flow->junctions[junction].out, (struct outflow){ amount, site });
        whole += is_own ? amount : 0;
    }
    flow->least_part = 1 + (int64_t)((double)whole * FINEST_SHARE);
}

static void write_metric(struct flow flow)
{
    size_t count = flow.graph->entries.count;
    AUTO_FREE struct junction *junctions = flow.junctions = new_array(struct junction, count);
    list_outflows(&flow);
    for (struct junction *junction = junctions; junction < junctions + count; junction++) {
        share_in_proportion(&flow, junction, balance(junction));
        share_in_turn(&flow, junction);
        vec_deinit(&junction->in);
        vec_deinit(&junction->out);
    }
}

static int by_junction(const void *left, const void *right, void *context)
{
    const struct flow *flow = context;
    const struct graph_site *a = &flow->graph->sites.items[*(const uint32_t *)left].key;
    const struct graph_site *b = &flow->graph->sites.items[*(const uint32_t *)right].key;
    return COMPARE(flow->junction_of[a->function], flow->junction_of[b->function])
               ?: compare_u32(left, right);
}

// A count cannot be shared out among the ways to its caller, so the main way has it all.
static void write_calls(struct flow flow)
{
    const struct call_graph *graph = flow.graph;
    AUTO_VEC struct u32_vec order = { 0 };
    for (uint32_t i = 0; i < graph->sites.count; i++) {
        if (graph->sites.items[i].key.callee != GRAPH_NO_CALLEE && graph->sites.items[i].value)
            vec_push(&order, i);
    }
    vec_sort_with(&order, by_junction, &flow);
    vec_foreach (i, &order) {
        const struct graph_site *site = &graph->sites.items[*i].key;
        struct inflow *way = &flow.main_ways[flow.junction_of[site->function]];
        struct inflow *onward = &flow.main_ways[flow.junction_of[site->callee]];
        uint32_t call = stack_at(&flow, way, site);
        if (onward != way && !onward->caller) // it cost nothing
            *onward = (struct inflow){ .caller = call, .function = site->callee };
        uint32_t stack = run_writer_stack(flow.writer, call, graph->entries.items[site->callee]);
        write_cost(flow.writer, stack, flow.metric, graph->sites.items[*i].value);
    }
}

void call_graph_write(const struct call_graph *graph, struct run_writer *writer,
                      uint32_t calls_metric)
{
    AUTO_VEC struct graph_edge_vec edges = { 0 };
    vec_foreach (site, &graph->sites) {
        if (site->key.callee != GRAPH_NO_CALLEE)
            vec_push(&edges, (struct graph_edge){ site->key.function, site->key.callee });
    }
    AUTO_FREE uint32_t *junction_of = components_find(graph->entries.count, &edges);
    AUTO_FREE struct inflow *main_ways = new_array(struct inflow, graph->entries.count);
    struct flow flow = { graph, writer, .junction_of = junction_of, .main_ways = main_ways };
    for (flow.metric = 1; flow.metric <= graph->width; flow.metric++)
        write_metric(flow);
    flow.metric = calls_metric;
    if (calls_metric)
        write_calls(flow);
}
