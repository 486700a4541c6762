#include "present/simulation_text.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/simulation.h"
#include "base/strbuf.h"

#define USUAL_LINE 64
#define RATE_WIDTH 8

static void describe_size(uint64_t bytes, struct strbuf *text)
{
    if (bytes >= MIB && bytes % (MIB / 4) == 0)
        strbuf_printf(text, "%g MiB", (double)bytes / MIB);
    else if (bytes % KIB == 0)
        strbuf_printf(text, "%" PRIu64 " KiB", bytes / KIB);
    else
        strbuf_printf(text, "%" PRIu64 " B", bytes);
}

static void describe_level(const struct run_geometry *level, struct strbuf *text)
{
    uint64_t entries = (uint64_t)level->sets * level->ways;
    strbuf_printf(text, "%s%s ", text->count ? ", " : "", level->level);
    if (level->line)
        describe_size(entries * level->line, text);
    else
        strbuf_printf(text, "%" PRIu64 "-entry", entries);
    strbuf_printf(text, " %u-way", level->ways);
    if (level->line && level->line != USUAL_LINE)
        strbuf_printf(text, " with %u B lines", level->line);
    if (level->is_assumed)
        strbuf_puts(text, " (assumed)");
}

void simulation_write_hardware(const struct run *run, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    run_foreach (level, &run->geometries)
        describe_level(level, &text);
    if (text.count)
        terminal_paragraph(terminal, STYLE_DIM, "", "Simulated %s.", strbuf_text(&text));
}

struct widths {
    int label;
    int count;
    int parts[2];
};

static struct widths measure(const struct simulation_lines *lines)
{
    struct widths widths = { 0 };
    vec_foreach (line, lines) {
        widths.label = MAX(widths.label, (int)strlen(line->label));
        widths.count = MAX(widths.count, (int)strlen(figure_count(line->count).text));
        for (size_t i = 0; i < 2 && line->part_names[i]; i++)
            widths.parts[i] = MAX(widths.parts[i], (int)strlen(figure_count(line->parts[i]).text));
    }
    return widths;
}

static void describe_rate(double rate, struct strbuf *text)
{
    if (isnan(rate))
        strbuf_printf(text, "%*s", RATE_WIDTH, "");
    else if (rate > 0 && rate < 0.00005)
        strbuf_printf(text, "%*s", RATE_WIDTH, "<0.01%");
    else
        strbuf_printf(text, "%*.2f%%", RATE_WIDTH - 1, 100 * rate);
}

static void write_line(const struct simulation_line *line, struct widths widths,
                       const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_printf(&text, "%s:%*s %*s", line->label, widths.label - (int)strlen(line->label), "",
                  widths.count, figure_count(line->count).text);
    if (!isnan(line->rate) || line->part_names[0])
        describe_rate(line->rate, &text);
    if (line->part_names[0]) {
        strbuf_printf(&text, "  (%*s %-4s + %*s %s)", widths.parts[0],
                      figure_count(line->parts[0]).text, line->part_names[0], widths.parts[1],
                      figure_count(line->parts[1]).text, line->part_names[1]);
    }
    terminal_write(terminal, STYLE_PLAIN, strbuf_text(&text));
    terminal_newline(terminal);
}

void simulation_write_text(const struct run *run, const uint64_t *totals,
                           const struct terminal *terminal)
{
    AUTO_VEC struct simulation_lines lines = { 0 };
    simulation_summarize(run, totals, &lines);
    if (run->geometries.count > 1)
        simulation_write_hardware(run, terminal);
    else
        terminal_paragraph(terminal, STYLE_DIM, "", "Simulated without caches.");
    struct widths widths = measure(&lines);
    vec_foreach (line, &lines) {
        if (line->starts_group)
            terminal_newline(terminal);
        write_line(line, widths, terminal);
    }
}
