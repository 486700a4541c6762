#include <math.h>

#include "base/text.h"
#include "present/grid.h"
#include "present/machine.h"

#define NOISY_MARK "~"
#define INDENT 2
#define MOST_STREAMS 1024

struct page {
    const struct machine_profile *profile;
    const struct terminal *terminal;
    struct u32_vec levels;
    struct u32_vec cores; // one, and all
    unsigned width;
};

static const struct ceiling *find(const struct page *page, struct ceiling_key key)
{
    return ceiling_find(&page->profile->ceilings, key);
}

static struct figure figure_bytes(double bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
        bytes /= 1024;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.4g %s", bytes, units[unit]);
    return figure;
}

static struct figure figure_marked(const struct ceiling *ceiling, double number)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%.*f", ceiling->is_noisy ? NOISY_MARK : "",
             number < 99.95, number);
    return figure;
}

static struct figure figure_of(const struct ceiling *ceiling)
{
    return ceiling ? figure_marked(ceiling, ceiling->value) : (struct figure){ "-" };
}

static struct figure figure_by_clock(const struct ceiling *ceiling)
{
    bool is_known = ceiling && isfinite(ceiling->by_clock);
    return is_known ? figure_marked(ceiling, ceiling->by_clock) : (struct figure){ "-" };
}

static struct figure figure_if_any(unsigned count)
{
    return count ? figure_count(count) : (struct figure){ "-" };
}

static struct figure figure_width(unsigned vector_bytes, unsigned element_bytes)
{
    struct figure figure = { "scalar" };
    if (vector_bytes > element_bytes)
        snprintf(figure.text, sizeof figure.text, "%u-bit", 8 * vector_bytes);
    return figure;
}

// A grid with no more than its heading is left out.
static void write_section(const struct page *page, const char *title, const struct grid *grid)
{
    if (!grid_count_rows(grid))
        return;
    terminal_newline(page->terminal);
    terminal_paragraph(page->terminal, STYLE_BOLD, "", "%s", title);
    grid_write(grid, INDENT, page->terminal);
}

static void write_processor(const struct page *page)
{
    const struct topology *topology = &page->profile->topology;
    terminal_paragraph(page->terminal, STYLE_BOLD, "", "%s (%s family %u, model %u, stepping %u)%s",
                       topology->name, topology->vendor, topology->family, topology->model,
                       topology->stepping, topology->is_virtual ? ", in a virtual machine" : "");
    if (topology->cores) {
        terminal_paragraph(page->terminal, STYLE_PLAIN, "",
                           "%u package%s, %u core%s, %u thread%s, %u NUMA node%s, %s of memory",
                           topology->packages, text_plural(topology->packages), topology->cores,
                           text_plural(topology->cores), topology->threads,
                           text_plural(topology->threads), topology->nodes,
                           text_plural(topology->nodes),
                           figure_bytes((double)topology->memory).text);
    }
    AUTO(strbuf_deinit) struct strbuf extensions = { 0 };
    strbuf_puts(&extensions, "sse2");
    extensions_to_text(topology->extensions, &extensions);
    terminal_paragraph(page->terminal, STYLE_PLAIN, "Extensions: ", "%s", strbuf_text(&extensions));
    const struct ceiling *clock = find(page, (struct ceiling_key){ .quantity = QUANTITY_CLOCK });
    if (clock) {
        terminal_paragraph(page->terminal, STYLE_PLAIN, "Clock: ", "%s%.2f GHz with one core busy",
                           clock->is_noisy ? NOISY_MARK : "", clock->value);
    }
}

static void add_shape(struct grid *grid, const char *name, const struct cache_shape *shape)
{
    grid_add(grid, "%s", name);
    grid_add(grid, "%s", shape->size ? figure_bytes((double)shape->size).text : "-");
    grid_add(grid, "%s", figure_if_any(shape->ways).text);
    grid_add(grid, "%s", figure_if_any(shape->line).text);
    grid_add(grid, "%s", figure_if_any(shape->instances).text);
}

static void add_time(struct grid *grid, const struct ceiling *ceiling)
{
    grid_add(grid, "%s", figure_of(ceiling).text);
    grid_add(grid, "%s", figure_by_clock(ceiling).text);
    grid_end_row(grid);
}

static void write_levels(const struct page *page)
{
    const struct topology *topology = &page->profile->topology;
    AUTO(grid_deinit) struct grid grid = { .alignments = "lr" };
    grid_add_heading(&grid, "level|size|ways|line|count|latency, ns|cycles");
    if (topology->instruction_cache.size) {
        add_shape(&grid, LEVEL_NAME_INSTRUCTIONS, &topology->instruction_cache);
        grid_end_row(&grid);
    }
    struct cache_shape memory = { .size = topology->memory };
    vec_foreach (level, &page->levels) {
        add_shape(&grid, level_name(*level),
                  *level == LEVEL_MEMORY ? &memory : &topology->caches[*level - 1]);
        add_time(&grid, profile_latency(page->profile, *level));
    }
    write_section(page, "Caches and memory", &grid);
}

static void add_bandwidth_row(const struct page *page, struct ceiling_key key, struct grid *grid)
{
    if (!find(page, key))
        return;
    grid_add(grid, "%s", level_name(key.level));
    grid_add(grid, "%s", figure_width(key.vector_bytes, sizeof(double)).text);
    for (key.kernel = KERNEL_LOAD; key.kernel <= KERNEL_TRIAD; key.kernel++) {
        struct ceiling_key unaligned = key;
        unaligned.misalignment = UNALIGNED_OFFSET;
        const struct ceiling *off_boundary = find(page, unaligned);
        grid_add(grid, "%s", figure_of(find(page, key)).text);
        grid_add(grid, off_boundary ? "(%s)" : "%.0s", figure_of(off_boundary).text);
    }
    grid_end_row(grid);
}

static void write_bandwidth(const struct page *page, unsigned cores)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "lrrlrlrlrl" };
    grid_add_heading(&grid, "level|width|load||store||copy||triad");
    vec_foreach (level, &page->levels) {
        struct ceiling_key key = { QUANTITY_BANDWIDTH, KERNEL_LOAD, *level, .cores = cores };
        for (key.vector_bytes = page->width; key.vector_bytes >= 8; key.vector_bytes /= 2)
            add_bandwidth_row(page, key, &grid);
    }
    bool has_unaligned = false;
    vec_foreach (ceiling, &page->profile->ceilings)
        has_unaligned |= ceiling->key.misalignment && ceiling->key.cores == cores;
    AUTO_FREE char *title = xasprintf("Bandwidth on %u core%s, GB/s%s", cores, text_plural(cores),
                                      has_unaligned ? " (and with unaligned vectors)" : "");
    write_section(page, title, &grid);
}

static void write_streams(const struct page *page)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "lr" };
    AUTO_VEC VEC(const struct ceiling *) found = { 0 };
    struct ceiling_key key = { QUANTITY_BANDWIDTH, KERNEL_LOAD, LEVEL_MEMORY, page->width,
                               .cores = 1 };
    grid_add(&grid, "streams");
    for (; key.streams <= MOST_STREAMS; key.streams = MAX(2 * key.streams, 2)) {
        if (!find(page, key))
            continue;
        vec_push(&found, find(page, key));
        grid_add(&grid, "%u", MAX(key.streams, 1));
    }
    if (found.count < 2)
        return;
    grid_end_row(&grid);
    grid_add(&grid, "GB/s");
    vec_foreach (ceiling, &found)
        grid_add(&grid, "%s", figure_of(*ceiling).text);
    grid_end_row(&grid);
    write_section(page, "Loading from memory on 1 core, by the number of arrays read side by side",
                  &grid);
}

static void add_flops_row(const struct page *page, enum kernel kernel, unsigned width,
                          struct grid *grid)
{
    struct ceiling_key key = { QUANTITY_FLOPS, kernel, 0, width, sizeof(double), .cores = 1 };
    if (!find(page, key))
        return;
    grid_add(grid, "%s", kernel_name(kernel));
    grid_add(grid, "%s", figure_width(width, sizeof(double)).text);
    for (key.element_bytes = sizeof(double); key.element_bytes >= sizeof(float);
         key.element_bytes /= 2) {
        key.vector_bytes = width > sizeof(double) ? width : key.element_bytes;
        vec_foreach (cores, &page->cores) {
            key.cores = *cores;
            grid_add(grid, "%s", figure_of(find(page, key)).text);
            if (*cores == 1)
                grid_add(grid, "%s", figure_by_clock(find(page, key)).text);
        }
    }
    grid_end_row(grid);
}

static void write_flops(const struct page *page)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "lr" };
    unsigned all = *vec_last(&page->cores);
    AUTO_FREE char *more = all > 1 ? xasprintf("|%u cores", all) : xstrdup("");
    AUTO_FREE char *heading = xasprintf("with|width|double|a cycle%s|single|a cycle%s", more, more);
    grid_add_heading(&grid, heading);
    for (enum kernel kernel = KERNEL_FMA; kernel <= KERNEL_MULTIPLY_ADD; kernel++)
        for (unsigned width = page->width; width >= sizeof(double); width /= 2)
            add_flops_row(page, kernel, width, &grid);
    write_section(page, "Peak arithmetic, GFLOP/s", &grid);
}

static void add_tlb_row(const struct page *page, const struct ceiling *miss, struct grid *grid)
{
    struct ceiling_key key = { QUANTITY_TLB_REACH, .level = miss->key.level };
    const struct ceiling *reach = find(page, key);
    if (reach) {
        grid_add(grid, "a miss in the %s TLB, which reaches about %s%s in small pages",
                 level_name(key.level), reach->is_noisy ? NOISY_MARK : "",
                 figure_bytes(reach->value).text);
    } else {
        grid_add(grid, "a miss in the %s TLB", level_name(key.level) ?: "");
    }
    add_time(grid, miss);
}

static void write_penalties(const struct page *page)
{
    static const char *const receivers[KERNEL_COUNT] = {
        [KERNEL_SAME_CORE] = "the same core's other thread",
        [KERNEL_SAME_CACHE] = "a core that shares the last cache",
        [KERNEL_SAME_NODE] = "a core with another last cache",
        [KERNEL_OTHER_NODE] = "a core in another NUMA node",
    };
    AUTO(grid_deinit) struct grid grid = { .alignments = "Lr" };
    grid_add_heading(&grid, "event|ns|cycles");
    vec_foreach (ceiling, &page->profile->ceilings) {
        if (ceiling->key.quantity == QUANTITY_TLB_MISS && ceiling->key.level) {
            add_tlb_row(page, ceiling, &grid);
        } else if (ceiling->key.quantity == QUANTITY_MISPREDICTION) {
            grid_add(&grid, "a mispredicted branch");
            add_time(&grid, ceiling);
        } else if (receivers[ceiling->key.kernel]) {
            grid_add(&grid, "handing a line to %s", receivers[ceiling->key.kernel]);
            add_time(&grid, ceiling);
        }
    }
    write_section(page, "Penalties", &grid);
}

static void write_footer(const struct page *page)
{
    bool has_noise = false;
    vec_foreach (ceiling, &page->profile->ceilings)
        has_noise |= ceiling->is_noisy;
    terminal_newline(page->terminal);
    terminal_paragraph(page->terminal, STYLE_DIM, "",
                       "Cores and caches are as the system reports them; all else is measured.%s",
                       has_noise ? " " NOISY_MARK " marks a noisy figure: its measurements "
                                   "disagreed, and the machine may do better."
                                 : "");
}

void machine_write_text(const struct machine_profile *profile, const struct terminal *terminal)
{
    struct page page = { profile, terminal,
                         .width = extensions_vector_bytes(profile->topology.extensions) };
    for (unsigned level = 1; level <= profile->topology.levels; level++)
        vec_push(&page.levels, level);
    vec_push(&page.levels, LEVEL_MEMORY);
    vec_push(&page.cores, 1);
    if (profile_all_cores(profile) > 1)
        vec_push(&page.cores, profile_all_cores(profile));

    write_processor(&page);
    write_levels(&page);
    write_flops(&page);
    vec_foreach (cores, &page.cores)
        write_bandwidth(&page, *cores);
    write_streams(&page);
    write_penalties(&page);
    write_footer(&page);
    vec_deinit(&page.levels);
    vec_deinit(&page.cores);
}
