// All that is known of one loop.
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "present/grid.h"
#include "present/loops/experiments.h"
#include "present/loops/view.h"

#define INDENT 2

struct sheet {
    const struct loops_view *view;
    const struct studied_loop *loop;
    const struct terminal *terminal;
    const struct model_path *path;
    const struct model_estimate *estimate; // of that path; NULL without costs
    struct commentary commentary;
};

static void write_heading(const struct sheet *sheet)
{
    const struct loop_study *study = sheet->view->study;
    const struct studied_loop *loop = sheet->loop;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    AUTO_FREE char *label = loop_label(study, loop);
    strbuf_printf(&text, "%s  %s", study->run->functions.items[loop->row->function].full_name,
                  label);
    if (loop->place.line)
        strbuf_printf(&text, "  %s%sloop at 0x%" PRIx64,
                      loop->part == PART_ONLY ? "" : loop_part_name(loop->part),
                      loop->part == PART_ONLY ? "" : " ", loop->row->address);
    if (study->has_time)
        strbuf_printf(&text, "  %s of the time", figure_percent(loop->share).text);
    terminal_newline(sheet->terminal);
    terminal_paragraph(sheet->terminal, STYLE_BOLD, "", "%s", strbuf_text(&text));

    const char *source = source_finder_line(sheet->view->sources,
                                            study->run->functions.items[loop->row->function].module,
                                            loop->place.file, loop->place.line);
    AUTO_FREE char *quoted =
        source ? xasprintf("%5u |  %s", loop->place.line, source + strspn(source, " \t")) : NULL;
    if (quoted) {
        terminal_write_cut(sheet->terminal, STYLE_PLAIN, quoted, sheet->terminal->width, false);
        terminal_newline(sheet->terminal);
    }
}

static void write_cycles(const struct sheet *sheet)
{
    const struct model_estimate *estimate = sheet->estimate;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_printf(&text, "%s an iteration", figure_cycles(estimate).text);
    if (sheet->loop->elements > 1 && !sheet->view->path)
        strbuf_printf(&text, ", or %.2f for each of its %u elements",
                      estimate->cycles / sheet->loop->elements, sheet->loop->elements);
    strbuf_printf(&text, "; the bound is %s", model_bound_name(estimate->bound));
    write_labelled(sheet->terminal, "Cycles", strbuf_text(&text));

    text.count = 0;
    for (enum model_bound bound = 0; bound < MODEL_BOUND_COUNT; bound++)
        strbuf_printf(&text, "%s%s %.2f", bound ? ", " : "", model_bound_name(bound),
                      estimate->bounds[bound]);
    write_labelled(sheet->terminal, "Bounds", strbuf_text(&text));
}

static int busiest_first(const void *left, const void *right, void *context)
{
    const double *pressure = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return COMPARE(pressure[b], pressure[a]) ?: COMPARE(a, b);
}

static void write_pressure(const struct sheet *sheet)
{
    const double *pressure = sheet->estimate->pressure;
    AUTO_VEC struct u32_vec units = { 0 };
    for (uint32_t unit = 0; unit < UNIT_COUNT; unit++)
        if (pressure[unit] > 0)
            vec_push(&units, unit);
    vec_sort_with(&units, busiest_first, (void *)pressure);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    vec_foreach (unit, &units)
        strbuf_printf(&text, "%s%s %.2f", text.count ? ", " : "", cost_unit_name(*unit),
                      pressure[*unit]);
    write_labelled(sheet->terminal, "Units", strbuf_text(&text));
}

static void write_unknown(const struct sheet *sheet)
{
    AUTO(strset_deinit) struct strset seen = { 0 };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    vec_foreach (position, &sheet->estimate->unknown) {
        const struct listed_insn *listed = &sheet->commentary.insns.items[*position];
        const char *name = listed->insn->traits.is_call ? listed->text : listed->insn->form.name;
        bool is_new;
        strset_add(&seen, name, &is_new);
        if (is_new)
            strbuf_join(&text, "; ", name);
    }
    write_labelled(sheet->terminal, "Unknown", strbuf_text(&text));
}

static void write_paths(const struct sheet *sheet)
{
    const struct model_loop *model = sheet->loop->model;
    if (model->path_count < 2)
        return;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_printf(&text, "%.6g lead round the loop; this is path %zu", model->path_count,
                  sheet->view->path + 1);
    if (!isnan(model->main_share))
        strbuf_printf(&text,
                      ". The instructions of path 1 have %s of the loop's samples, but a path that "
                      "skips some of them may be taken more often",
                      figure_rough_percent(model->main_share).text);
    strbuf_puts(&text, ". See another with --path N.");
    write_labelled(sheet->terminal, "Paths", strbuf_text(&text));

    AUTO(grid_deinit) struct grid grid = { .alignments = "rrlr" };
    grid_add_heading(&grid, "path|cycles|bound|instructions|flops|bytes|calls");
    for (size_t i = 0; i < model->paths.count; i++) {
        const struct model_path *path = &model->paths.items[i];
        const struct model_estimate *estimate = &sheet->loop->estimates[i];
        grid_add(&grid, "%zu", i + 1);
        grid_add(&grid, "%s", figure_cycles(estimate).text);
        grid_add(&grid, "%s", sheet->estimate ? model_bound_name(estimate->bound) : "-");
        grid_add(&grid, "%zu", path->insns.count);
        grid_add(&grid, "%u", path->mix.flops);
        grid_add(&grid, "%u", path->mix.load_bytes + path->mix.store_bytes);
        grid_add(&grid, "%u", path->mix.calls);
        grid_end_row(&grid);
    }
    grid_write(&grid, INDENT + LABEL_WIDTH, sheet->terminal);
}

static void write_compiler(const struct sheet *sheet)
{
    const struct commentary *commentary = &sheet->commentary;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_puts(&text, commentary->compiler.name);
    if (commentary->flags)
        strbuf_printf(&text, " %s", commentary->flags);
    else if (commentary->compiler.family == COMPILER_CLANG)
        strbuf_puts(&text, "; -grecord-command-line would record its flags");
    write_labelled(sheet->terminal, "Compiler", text_trim((char *)strbuf_text(&text)));
    vec_foreach (id, &commentary->remarks) {
        const struct run_remark *remark = &sheet->view->study->run->remarks.items[*id];
        AUTO_FREE char *line = xasprintf("line %u: %s", remark->line, remark->text);
        write_labelled(sheet->terminal, id == commentary->remarks.items ? "It says" : "", line);
    }
    vec_foreach (hint, &sheet->loop->hints)
        write_labelled(sheet->terminal, "Hint", hint->text);
}

static void write_what_ifs(const struct sheet *sheet)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "lrrL" };
    grid_add_heading(&grid, "what if|cycles|gain|bound then, or why not");
    for (enum what_if change = 0; change < WHAT_IF_COUNT; change++) {
        const struct model_outcome *outcome = &sheet->loop->outcomes[change];
        double gain = studied_loop_gain(sheet->loop, change);
        grid.style = outcome->cycles > 0 ? STYLE_PLAIN : STYLE_DIM;
        grid_add(&grid, "%s", what_if_title(change));
        if (outcome->cycles > 0)
            grid_add(&grid, "%s%.2f", outcome->is_lower_bound ? ">=" : "", outcome->cycles);
        else
            grid_add(&grid, "-");
        grid_add(&grid, isnan(gain) ? "-" : "%.2fx", gain);
        grid_add(&grid, "%s", outcome->cycles > 0 ? model_bound_name(outcome->bound) : outcome->obstacle ?: "");
        grid_end_row(&grid);
    }
    terminal_newline(sheet->terminal);
    grid_write(&grid, INDENT, sheet->terminal);
}

static void add_instruction(const struct sheet *sheet, const struct listed_insn *listed,
                            struct grid *grid)
{
    bool is_critical = listed->link && sheet->estimate->bound == MODEL_DEPENDENCY;
    grid->style = is_critical ? STYLE_WARM : STYLE_PLAIN;
    if (sheet->loop->time > 0)
        grid_add(grid, "%s", listed->share > 0 ? figure_rough_percent(listed->share).text : "");
    grid_add(grid, "0x%" PRIx64, listed->insn->address);
    grid_add(grid, listed->line ? "%u" : "%.0u", listed->line);
    if (listed->link)
        grid_add(grid, "* %.1f", listed->link->latency);
    else
        grid_add(grid, "%s", "");
    if (listed->cost && !listed->insn->traits.is_call)
        grid_add(grid, "%.2f", listed->cost->throughput);
    else
        grid_add(grid, "?");
    grid_add(grid, "%s", listed->text);
    grid_add(grid, "%s", listed->insn->is_spill ? "stack" : model_walk_name(listed->insn->walk) ?: "");
    grid_end_row(grid);
}

static void write_instructions(const struct sheet *sheet)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "rrlrLl" };
    if (sheet->loop->time > 0) {
        grid.alignments = "rrrlrLl";
        grid_add(&grid, "time");
    }
    grid_add_heading(&grid, "address|line|chain|each|instruction|access");
    vec_foreach (listed, &sheet->commentary.insns)
        add_instruction(sheet, listed, &grid);
    terminal_newline(sheet->terminal);
    grid_write(&grid, INDENT, sheet->terminal);
    if (!sheet->estimate)
        return;
    terminal_paragraph(sheet->terminal, STYLE_DIM, "  ",
                       "chain: the cycles that it adds to the slowest chain. each: measured "
                       "cycles apart, if none waits.");
    if (sheet->estimate->chain_iterations > 1) {
        terminal_paragraph(sheet->terminal, STYLE_DIM, "  ", "The chain spans %u iterations.",
                           sheet->estimate->chain_iterations);
    }
}

void loop_write_detail(const struct loops_view *view, const struct studied_loop *loop,
                       const struct terminal *terminal)
{
    struct sheet sheet = { view, loop, .terminal = terminal };
    write_heading(&sheet);
    if (!loop->model) {
        experiments_write_detail(loop, terminal);
        return;
    }
    if (view->path >= loop->model->paths.count) {
        terminal_paragraph(terminal, STYLE_PLAIN, "  ", "It has no path %zu.", view->path + 1);
        return;
    }
    sheet.path = &loop->model->paths.items[view->path];
    sheet.estimate = studied_loop_estimate(loop) ? &loop->estimates[view->path] : NULL;
    commentary_init(&sheet.commentary, view->study, loop, view->path, view->syntax);
    if (sheet.estimate) {
        write_cycles(&sheet);
        write_pressure(&sheet);
        write_unknown(&sheet);
    }
    path_write_metrics(sheet.path, view->study->vector_bytes, terminal);
    write_paths(&sheet);
    write_compiler(&sheet);
    if (sheet.estimate && !view->path)
        write_what_ifs(&sheet);
    loop_write_behaviour(loop_behaviours_find(&view->study->evidence.behaviours, loop->id),
                         terminal);
    experiments_write_detail(loop, terminal);
    write_instructions(&sheet);
    commentary_deinit(&sheet.commentary);
}
