#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "present/grid.h"
#include "present/loops/experiments.h"

#define INDENT 2

static void add_ratio(struct grid *grid, const struct run_variant *variant)
{
    if (variant && variant->ratio > 0)
        grid_add(grid, "%s%.2f", variant->is_partial ? "<=" : "", variant->ratio);
    else
        grid_add(grid, "-");
}

// It only shows where the time goes: no change to the source does the like.
static bool is_probe(const struct run_variant *variant)
{
    struct recipe recipe;
    if (!succeeded(recipe_parse(variant->name, &recipe)))
        return true;
    return recipe.changes & (WITH(CTRL) | WITH(LS) | WITH(FP) | WITH(DL1) | WITH(DROP)) ||
           recipe.changes == WITH(NO_STORES) || recipe.changes == WITH(S2L) ||
           recipe.changes == WITH(PRESSURE);
}

// The variant that gains most, of those that stand for a change to the source.
static const struct run_variant *best_fix(const struct measured_loop *measured)
{
    const struct run_variant *best = NULL;
    vec_foreach (item, &measured->variants) {
        const struct run_variant *variant = *item;
        if (variant->ratio + variant->spread < 0.9 && (!best || variant->ratio < best->ratio) &&
            !is_probe(variant))
            best = variant;
    }
    return best;
}

static void add_summary_row(const struct loop_study *study, const struct studied_loop *loop,
                            struct grid *grid)
{
    const struct measured_loop *measured = &loop->measured;
    AUTO_FREE char *label = loop_label(study, loop);
    grid_add(grid, "%s", study->run->functions.items[loop->row->function].full_name);
    grid_add(grid, "%s", label);
    grid_add(grid, "%.2f", measured_cycles(measured));
    grid_add(grid, "%s", limiting_side_name(measured_verdict(measured).side) ?: "-");
    add_ratio(grid, measured_variant(measured, WITH(LS)));
    add_ratio(grid, measured_variant(measured, WITH(DL1)));
    const struct run_variant *best = best_fix(measured);
    if (best)
        grid_add(grid, "%s %.2f", best->name, best->ratio);
    grid_end_row(grid);
}

void experiments_write_summary(const struct loops_view *view, const struct terminal *terminal)
{
    const struct loop_study *study = view->study;
    if (study->run->experiments.count < 2)
        return;
    AUTO(grid_deinit) struct grid grid = { .alignments = "LLrlrrl" };
    grid_add_heading(&grid, "measured in a snapshot|loop|cycles|limit|LS|DL1|best variant");
    for (size_t i = 0; i < loops_view_count(view); i++) {
        if (!isnan(measured_cycles(&study->loops.items[i].measured)))
            add_summary_row(study, &study->loops.items[i], &grid);
    }
    terminal_newline(terminal);
    if (grid_count_rows(&grid))
        grid_write(&grid, 0, terminal);
    struct experiment_coverage coverage = loop_study_coverage(study);
    terminal_paragraph(
        terminal, STYLE_DIM, "",
        "A variant is a copy of a loop with one cost removed, and its figure is its time over the "
        "loop's. LS keeps only the loads and stores, and DL1 has its data in L1. Variants were "
        "timed on loops that hold %s of the run's time, and %s of that of its innermost loops.",
        figure_rough_percent(coverage.of_run).text,
        figure_rough_percent(coverage.of_innermost_loops).text);
}

static void write_timing(const struct run_experiment *experiment, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_printf(&text, "%.2f cycles an iteration, give or take %s, in a snapshot",
                  experiment->cycles, figure_rough_percent(experiment->spread).text);
    if (experiment->threads > 1)
        strbuf_printf(&text, ", in each of %u threads", experiment->threads);
    if (text_equal(experiment->meter, RUN_METER_BATCHED))
        strbuf_puts(&text,
                    ". The loop ends too soon to be timed by itself, so it was timed with the "
                    "code around it, and given its share of the samples");
    if (text_equal(experiment->meter, RUN_METER_FENCED))
        strbuf_puts(&text, ". The loop ends so soon that it may really be quicker, by overlapping "
                           "the code around it");
    write_labelled(terminal, "Measured", strbuf_text(&text));
}

static void write_verdict(const struct measured_loop *measured, const struct terminal *terminal)
{
    static const char *const sides[] = { "", "the core", "memory", "the core and memory alike" };
    struct verdict verdict = measured_verdict(measured);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_puts(&text, sides[verdict.side]);
    if (verdict.overlaps_badly)
        strbuf_puts(&text, "; the two overlap badly");
    if (verdict.side == SIDE_MEMORY && verdict.most_gain > 1)
        strbuf_printf(&text, "; fixing that alone gains at most %.1fx", verdict.most_gain);
    write_labelled(terminal, "Limit", strbuf_text(&text));
}

static void write_variants(const struct measured_loop *measured, const struct terminal *terminal)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "lrrL" };
    grid_add_heading(&grid, "variant|time|spread|with");
    bool has_partial = false;
    vec_foreach (item, &measured->variants) {
        const struct run_variant *variant = *item;
        AUTO_FREE char *title = recipe_title(variant->name);
        has_partial |= variant->is_partial;
        if (variant->problem)
            continue;
        grid_add(&grid, "%s", variant->name);
        add_ratio(&grid, variant);
        grid_add(&grid, "%.2f", variant->spread);
        grid_add(&grid, "%s", title);
        grid_end_row(&grid);
    }
    terminal_newline(terminal);
    if (grid_count_rows(&grid))
        grid_write(&grid, INDENT, terminal);
    if (has_partial)
        terminal_paragraph(terminal, STYLE_DIM, "  ",
                           "<= marks a variant that had to leave some instructions as they were.");
}

static void write_problems(const struct measured_loop *measured, const struct terminal *terminal)
{
    AUTO(strset_deinit) struct strset problems = { 0 };
    vec_foreach (variant, &measured->variants) {
        if ((*variant)->problem)
            strset_add(&problems, (*variant)->problem, NULL);
    }
    vec_foreach (problem, &problems.strings) {
        AUTO(strbuf_deinit) struct strbuf names = { 0 };
        vec_foreach (variant, &measured->variants) {
            if (text_equal((*variant)->problem, *problem))
                strbuf_join(&names, ", ", (*variant)->name);
        }
        terminal_paragraph(terminal, STYLE_DIM, "  ", "No %s: %s.", strbuf_text(&names), *problem);
    }
}

static void add_distance(struct grid *grid, int64_t bytes)
{
    grid_add(grid, "%s", bytes == RUN_UNKNOWN ? "-" : figure_count(bytes).text);
}

static void write_groups(const struct measured_loop *measured, const struct terminal *terminal)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "rrlr" };
    grid_add_heading(&grid, "group|address|pattern|uses|stride|outer step|span|loads|stores");
    vec_foreach (item, &measured->groups) {
        const struct run_access_group *group = *item;
        grid_add(&grid, "%u", group->number);
        grid_add(&grid, "0x%" PRIx64, group->address);
        grid_add(&grid, "%s", group->pattern);
        grid_add(&grid, "%u", group->bytes);
        add_distance(&grid, group->stride);
        add_distance(&grid, group->outer_step);
        add_distance(&grid, group->span);
        grid_add(&grid, "%u", group->loads);
        grid_add(&grid, "%u", group->stores);
        grid_end_row(&grid);
    }
    terminal_newline(terminal);
    grid_write(&grid, INDENT, terminal);
}

void experiments_write_detail(const struct studied_loop *loop, const struct terminal *terminal)
{
    const struct measured_loop *measured = &loop->measured;
    if (!measured->experiment)
        return;
    terminal_newline(terminal);
    if (measured->experiment->problem) {
        AUTO_FREE char *text = xasprintf("not at all, because %s", measured->experiment->problem);
        write_labelled(terminal, "Measured", text);
        return;
    }
    write_timing(measured->experiment, terminal);
    write_verdict(measured, terminal);
    write_variants(measured, terminal);
    write_problems(measured, terminal);
    if (measured->groups.count)
        write_groups(measured, terminal);
}
