#include "analyze/query/inlined_parts.h"

#include "analyze/place.h"
#include "base/short_name.h"

#define MOST_HOSTS 3
#define MOST_PARTS 4
#define LEAST_HOST_SHARE 0.1
#define LEAST_PART_SHARE 0.01

MAP_TYPE(part_map, const char *, int64_t);

struct host {
    uint32_t identity;
    int64_t cost;
    int64_t inlined_cost;
};

// The innermost of the user's functions, for that is what they can edit; or else the one that the
// host calls, and not the operator[] deep inside it.
static const char *part_name(const struct run *run, uint32_t frame)
{
    struct place place = place_of_frame(run, frame);
    const char *name = NULL;
    for (bool is_own = false; place.inlined && !is_own; place_step_out(run, &place)) {
        name = place_function_name(run, &place);
        is_own = run->files.items[place.file].is_user;
    }
    return name;
}

static int by_part_cost(const void *left, const void *right)
{
    const struct part_map_entry *a = left;
    const struct part_map_entry *b = right;
    return COMPARE(b->value, a->value) ?: strcmp(a->key, b->key);
}

static void explain(const struct run *run, const int64_t *costs, int64_t whole, uint32_t identity,
                    struct table *table)
{
    AUTO(part_map_deinit) struct part_map parts = { 0 };
    for (uint32_t id = 1; id < run->frames.count; id++) {
        const struct run_frame *frame = &run->frames.items[id];
        if (costs[id] && frame->inlined && run_frame_function(run, frame)->identity == identity)
            *part_map_get(&parts, part_name(run, id), NULL) += costs[id];
    }
    vec_sort(&parts, by_part_cost);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    name_abridge(run->functions.items[identity].full_name, "<>", &text);
    strbuf_puts(&text, " is mostly inlined code:");
    for (size_t i = 0; i < MIN(parts.count, MOST_PARTS); i++) {
        double share = (double)parts.items[i].value / (double)whole;
        if (i && share < LEAST_PART_SHARE)
            break;
        strbuf_puts(&text, i ? ", " : " ");
        name_abridge(parts.items[i].key, "<>", &text);
        strbuf_printf(&text, " %.1f%%", 100 * share);
    }
    strbuf_putc(&text, '.');
    strset_add(&table->remarks, strbuf_text(&text), NULL);
}

static int by_host_cost(const void *left, const void *right)
{
    const struct host *a = left;
    const struct host *b = right;
    return COMPARE(b->cost, a->cost) ?: COMPARE(a->identity, b->identity);
}

void inlined_parts_explain(const struct run *run, const int64_t *costs, int64_t whole,
                           struct table *table)
{
    AUTO_VEC VEC(struct host) hosts = { 0 };
    vec_resize(&hosts, run->functions.count);
    for (uint32_t id = 1; id < run->frames.count; id++) {
        const struct run_frame *frame = &run->frames.items[id];
        uint32_t identity = run_frame_function(run, frame)->identity;
        hosts.items[identity].identity = identity;
        hosts.items[identity].cost += costs[id];
        hosts.items[identity].inlined_cost += frame->inlined ? costs[id] : 0;
    }
    vec_sort(&hosts, by_host_cost);
    vec_foreach (host, &hosts) {
        if ((double)host->cost < LEAST_HOST_SHARE * (double)whole ||
            table->remarks.strings.count == MOST_HOSTS)
            break;
        if (host->inlined_cost > host->cost / 2)
            explain(run, costs, whole, host->identity, table);
    }
}
