#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "base/text.h"
#include "present/grid.h"
#include "present/why.h"

#define INDENT "  "

// Shares below these are within the method's error, or not worth the reading.
#define LEAST_PART 0.05
#define LEAST_GAP 0.02
#define LEAST_DETAILED 0.05
#define LEAST_SITE 0.02

#define MOST_GAPS 3
#define MOST_SITES 5

void why_describe_parts(const double parts[WHY_PART_COUNT], struct strbuf *text)
{
    bool is_said[WHY_PART_COUNT] = { 0 };
    for (const char *separator = "";; separator = ", ") {
        enum why_part largest = WHY_PART_COUNT;
        why_part_foreach (part) {
            if (!is_said[part] && parts[part] >= LEAST_PART &&
                (largest == WHY_PART_COUNT || parts[part] > parts[largest]))
                largest = part;
        }
        if (largest == WHY_PART_COUNT)
            return;
        is_said[largest] = true;
        strbuf_printf(text, "%s%s %.0f%%", separator, why_part_name(largest), 100 * parts[largest]);
    }
}

static void describe_split(const struct why_split *split, struct strbuf *text)
{
    why_part_foreach (part)
        strbuf_printf(text, "%s%s %.0f%%", part ? ", " : "", why_part_name(part),
                      100 * split->parts[part]);
}

static void write_gaps(const struct why *why, const struct terminal *terminal)
{
    double unsaid = 1 - why->covered;
    for (size_t i = 0; i < MIN(why->gaps.count, MOST_GAPS); i++) {
        const struct why_gap *gap = &why->gaps.items[i];
        if (gap->share < LEAST_GAP)
            break;
        terminal_paragraph(terminal, STYLE_WARM, "", "Not measured: %.0f%%, %s %s, because %s.",
                           100 * gap->share, gap->function_count > 1 ? "led by" : "in",
                           why->run->functions.items[gap->function].name, gap->problem);
        unsaid -= gap->share;
    }
    if (unsaid >= LEAST_GAP)
        terminal_paragraph(terminal, STYLE_WARM, "",
                           "Not measured: %.0f%%, for reasons that payoff why --json lists.",
                           100 * unsaid);
}

void why_write_summary(const struct why *why, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf split = { 0 };
    describe_split(&why->split, &split);
    if (why->split.basis == BASIS_MEASURED) {
        terminal_paragraph(terminal, STYLE_BOLD, "",
                           "Cycles: %s (measured in %.0f%% of user time).", strbuf_text(&split),
                           100 * why->covered);
    } else if (why->split.basis) {
        terminal_paragraph(terminal, STYLE_BOLD, "", "Cycles: %s (simulated, because %s).",
                           strbuf_text(&split), why->problem);
    } else {
        terminal_paragraph(terminal, STYLE_WARM, "", "Where the cycles go is unknown, because %s.",
                           why->problem ?: "nothing was counted");
    }
    if (why->covered > 0 || why->gaps.count > 1)
        write_gaps(why, terminal);
}

static void describe_place(const struct run *run, uint32_t frame, struct strbuf *text)
{
    struct place place = why_place(run, frame);
    if (place.file && place.line)
        strbuf_printf(text, "%s:%u", path_base(run->files.items[place.file].path), place.line);
    else
        strbuf_printf(text, "%#" PRIx64, run->frames.items[frame].address);
}

static void add_site(const struct run *run, const struct why_site *site, struct grid *grid)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    grid_add(grid, "%.0f%%", 100 * site->share);
    describe_place(run, site->frame, &text);
    grid_add(grid, "%s", strbuf_text(&text));

    text.count = 0;
    strbuf_puts(&text, site->part == WHY_MEMORY ? "memory" : "a branch");
    AUTO_FREE char *data = why_name_data(run, site->datum);
    if (data)
        strbuf_printf(&text, ": %s", data);
    if (site->miss_rate >= LEAST_SITE)
        strbuf_printf(&text, ", %.0f%% %s", 100 * site->miss_rate,
                      site->part == WHY_MEMORY ? "missing L2" : "mispredicted");
    grid_add(grid, "%s", strbuf_text(&text));

    struct place place = why_place(run, site->frame);
    const char *source = run_source_line(run, place.file, place.line) ?: "";
    grid_add(grid, "%s", source + strspn(source, " \t"));
    grid_end_row(grid);
}

static void write_sites(const struct run *run, const struct why_code *code,
                        const struct terminal *terminal)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "rlLL" };
    grid_add_heading(&grid, "lost|at|to|source");
    vec_foreach (site, &code->sites) {
        if (site->share >= LEAST_SITE && grid_count_rows(&grid) < MOST_SITES)
            add_site(run, site, &grid);
    }
    if (!grid_count_rows(&grid))
        return;
    grid_write(&grid, strlen(INDENT), terminal);
    if (code->split.basis == BASIS_MEASURED)
        terminal_paragraph(terminal, STYLE_DIM, INDENT,
                           "The measured loss is apportioned among these.");
}

static void write_gain(const struct run *run, const struct why_code *code,
                       const struct why_gain *gain, const char *change,
                       const struct terminal *terminal)
{
    if (!gain->frame)
        return;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_printf(&text, "%s at ", change);
    describe_place(run, gain->frame, &text);
    if (!why_gain_is_clear(gain))
        strbuf_puts(&text, " saved nothing beyond noise (measured).");
    else
        strbuf_printf(&text, " saves %.0f%% of its time, or %.2fx in all (measured).",
                      100 * gain->share, why_speedup(code, gain->share));
    if (gain->is_bound && why_gain_is_clear(gain))
        strbuf_puts(&text, " That is a bound: the address is known too late to prefetch it.");
    terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "%s", strbuf_text(&text));
}

static void write_core(const struct why_code *code, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    if (!isnan(code->ipc))
        strbuf_printf(&text, "%.2f instructions a cycle", code->ipc);
    if (!isnan(code->ipc + code->core_ipc))
        strbuf_printf(&text, "; %.2f with only the core to wait for", code->core_ipc);
    if (text.count)
        strbuf_putc(&text, '.');
    if (code->core_limit)
        strbuf_join(&text, " ",
                    text_equal(code->core_limit, RUN_CORE_DEPENDENCY)
                        ? "The core waits on chains of dependent instructions."
                        : "The core is busy: only fewer instructions would shorten its part.");
    if (text.count)
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "%s", strbuf_text(&text));
}

static void write_contention(const struct why_code *code, const struct terminal *terminal)
{
    if (code->contention >= LEAST_PART)
        terminal_paragraph(
            terminal, STYLE_PLAIN, INDENT,
            "It loses %.0f%% of its time to other threads, over cache lines or bandwidth "
            "that they share (measured). payoff data lists such lines.",
            100 * code->contention);
    else if (isnan(code->contention) && code->split.basis == BASIS_MEASURED)
        terminal_paragraph(terminal, STYLE_WARM, INDENT,
                           "It was timed alone, so what other threads cost it is unknown.");
}

void why_write_code(const struct run *run, const struct why_code *code,
                    const struct terminal *terminal)
{
    if (!code->split.basis) {
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                           "Where its cycles go is unknown, because %s.", code->problem);
        return;
    }
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    describe_split(&code->split, &text);
    if (code->problem)
        strbuf_printf(&text, " (simulated, because %s", code->problem);
    else
        strbuf_printf(&text, " (measured in %u window%s%s", code->windows,
                      text_plural(code->windows),
                      code->is_apportioned ? " shared with other code, and apportioned" : "");
    if (!code->problem && !isnan(code->split.error))
        strbuf_printf(&text, "; standard error %.0f point%s", ceil(100 * code->split.error),
                      text_plural((size_t)ceil(100 * code->split.error)));
    terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "%s).", strbuf_text(&text));
    write_contention(code, terminal);
    write_core(code, terminal);
    write_sites(run, code, terminal);
    write_gain(run, code, &code->prefetch, "A perfect prefetch", terminal);
    write_gain(run, code, &code->l2, "Keeping in L2 the data of the loop", terminal);
}

static void add_split(const struct why_split *split, struct grid *grid)
{
    why_part_foreach (part) {
        if (split->basis)
            grid_add(grid, "%.0f%%", 100 * split->parts[part]);
        else
            grid_add(grid, "-");
    }
}

static void add_function(const struct run *run, const struct why_code *code, struct grid *grid)
{
    grid->style = style_for_share(code->share);
    grid_add(grid, "%s", figure_percent(code->share).text);
    add_split(&code->split, grid);
    if (isnan(code->ipc))
        grid_add(grid, "-");
    else
        grid_add(grid, "%.2f", code->ipc);
    grid_add(grid, "%s", basis_name(code->split.basis) ?: "unknown");
    grid_add(grid, "%s", run->functions.items[code->function].name);
    grid_end_row(grid);
}

static void write_pool(const struct why_pool *pool, const struct terminal *terminal)
{
    if (!pool->split.basis || pool->share < LEAST_GAP)
        return;
    AUTO(strbuf_deinit) struct strbuf split = { 0 };
    describe_split(&pool->split, &split);
    terminal_paragraph(terminal, STYLE_PLAIN, "",
                       "%u function%s with %.0f%% of the time could not be measured one by one. "
                       "Together: %s (measured).",
                       pool->function_count, text_plural(pool->function_count), 100 * pool->share,
                       strbuf_text(&split));
}

void why_write_functions(const struct why *why, const struct why_choice *functions, size_t limit,
                         const struct terminal *terminal)
{
    size_t count = limit ? MIN(limit, functions->count) : functions->count;
    if (!count || !why->split.basis)
        return;
    AUTO(grid_deinit) struct grid grid = { .alignments = "rrrrrrlL" };
    grid_add_heading(&grid, "share|memory|branches|fetch|core|IPC|basis|function");
    for (size_t i = 0; i < count; i++)
        add_function(why->run, functions->items[i], &grid);
    terminal_newline(terminal);
    grid_write(&grid, 0, terminal);
    if (count < functions->count)
        terminal_paragraph(terminal, STYLE_DIM, "", "%zu more; --limit 0 shows all.",
                           functions->count - count);
    write_pool(&why->pool, terminal);

    for (size_t i = 0; i < count && (!i || functions->items[i]->share >= LEAST_DETAILED); i++) {
        const struct why_code *code = functions->items[i];
        terminal_newline(terminal);
        terminal_paragraph(terminal, STYLE_BOLD, "", "%s, %.0f%% of user time",
                           why->run->functions.items[code->function].name, 100 * code->share);
        why_write_code(why->run, code, terminal);
    }
}
