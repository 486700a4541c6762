// The table of loops, the sums of their what-ifs, and their clusters.
#include <inttypes.h>

#include "analyze/loops/prospects.h"
#include "base/text.h"
#include "present/grid.h"
#include "present/loops/experiments.h"
#include "present/loops/view.h"

#define CLUSTER_ROWS 5

// A source loop's lesser parts get a detailed view only with this much of its time.
#define LEAST_PART_SHARE 0.2

static const char *function_of(const struct loop_study *study, const struct studied_loop *loop)
{
    return study->run->functions.items[loop->row->function].full_name;
}

static void add_figures(const struct loop_study *study, const struct studied_loop *loop,
                        struct grid *grid)
{
    const struct model_estimate *estimate = studied_loop_estimate(loop);
    grid_add(grid, "%s", figure_cycles(estimate).text);
    if (estimate)
        grid_add(grid, "%s", model_bound_name(estimate->bound));
    else
        grid_add(grid, "%s", loop->row->is_innermost ? "-" : "(outer)");
    if (!loop->model)
        return;
    const struct model_vector_use *use = &model_main_path(loop->model)->mix.all;
    grid_add(grid, "%s", figure_rough_percent(model_vector_ratio(use)).text);
    grid_add(grid, "%s",
             study->vector_bytes
                 ? figure_rough_percent(model_vector_efficiency(use, study->vector_bytes)).text
                 : "-");
    const struct loop_hint *best = loop->hints.count ? loop->hints.items : NULL;
    if (best && best->basis == BASIS_BOUND)
        grid_add(grid, "%s, up to %.0f%%", best->cause, 100 * (1 - best->ratio));
    else if (best)
        grid_add(grid, "%s, %.1fx", best->cause, 1 / best->ratio);
}

static void add_counts(const struct loop_study *study, struct loop_counts counts, struct grid *grid)
{
    double share = (double)counts.instructions / (double)study->instructions;
    grid->style = style_for_share(share);
    grid_add(grid, "%s", figure_percent(share).text);
    grid->style = STYLE_PLAIN;
    if (counts.entries)
        grid_add(grid, "%.1f", (double)counts.iterations / (double)counts.entries);
    else
        grid_add(grid, "-");
}

static void add_row(const struct loop_study *study, const struct studied_loop *loop, bool is_ranked,
                    struct grid *grid)
{
    bool is_lesser = loop->part != PART_ONLY && loop->part != PART_MAIN;
    if (study->has_time) {
        grid->style = style_for_share(loop->share);
        grid_add(grid, "%s", figure_percent(loop->share).text);
        grid->style = STYLE_PLAIN;
        if (is_ranked)
            grid_add(grid, "%s", figure_rough_percent(loop->cumulative_share).text);
    } else if (study->instructions) {
        add_counts(study, loop->counts, grid);
    }
    AUTO_FREE char *label = loop_label(study, loop);
    if (is_ranked && is_lesser) {
        grid_add(grid, "%s", "");
        grid_add(grid, "  %s", loop_part_name(loop->part));
    } else {
        grid_add(grid, "%s", function_of(study, loop));
        grid_add(grid, "%s%s%s", label, is_lesser ? " " : "",
                 is_lesser ? loop_part_name(loop->part) : "");
    }
    add_figures(study, loop, grid);
    grid_end_row(grid);
}

static void begin_grid(const struct loop_study *study, bool is_ranked, struct grid *grid)
{
    static const char *const alignments[] = { "LLrlrrl", "rLLrlrrl", "rrLLrlrrl" };
    grid->alignments = alignments[study->has_time ? 1 + is_ranked : 0];
    if (study->has_time)
        grid_add(grid, "time");
    if (study->has_time && is_ranked)
        grid_add(grid, "sum");
    if (study->instructions) {
        grid->alignments = alignments[2];
        grid_add(grid, "Ir");
        grid_add(grid, "trips");
    }
    grid_add_heading(grid, "function|loop|cycles|bound|vector|full|best fix");
}

// Of a whole run, the loops that took no time would bury the others.
static bool is_listed(const struct loops_view *view, const struct studied_loop *loop)
{
    if (loop->source_time > 0 || loop->source_instructions)
        return true;
    bool has_costs = view->study->has_time || view->study->instructions;
    return loop->row->is_innermost && (view->shows_detail || !has_costs);
}

static void write_table(const struct loops_view *view, const struct terminal *terminal)
{
    const struct loop_study *study = view->study;
    AUTO(grid_deinit) struct grid grid = { 0 };
    begin_grid(study, true, &grid);
    size_t within_limit = loops_view_count(view);
    size_t listed = 0;
    for (size_t i = 0; i < study->loops.count; i++) {
        if (!is_listed(view, &study->loops.items[i]))
            continue;
        listed++;
        if (i < within_limit)
            add_row(study, &study->loops.items[i], true, &grid);
    }
    size_t shown = grid_count_rows(&grid);
    if (shown)
        grid_write(&grid, 0, terminal);
    else if (!listed)
        terminal_paragraph(terminal, STYLE_PLAIN, "", "No loops%s.",
                           study->has_time && !view->shows_detail ? " took any time" : "");
    if (listed > shown) {
        terminal_paragraph(terminal, STYLE_DIM, "", "%s more loop%s; --limit 0 shows all.",
                           figure_count((int64_t)(listed - shown)).text,
                           text_plural(listed - shown));
    }
}

static void write_prospects(const struct loop_study *study, const struct terminal *terminal)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "lr" };
    grid_add_heading(&grid,
                     "what if, over the whole run|loops|their time|program|loops for 80% of that");
    for (enum what_if change = 0; change < WHAT_IF_COUNT; change++) {
        AUTO(prospect_deinit) struct prospect prospect;
        prospect_init(&prospect, study, change);
        if (!prospect.steps.count)
            continue;
        grid_add(&grid, "%s", what_if_title(change));
        grid_add(&grid, "%zu", prospect.steps.count);
        grid_add(&grid, "%s", figure_percent(vec_last(&prospect.steps)->coverage).text);
        grid_add(&grid, "%.2fx", vec_last(&prospect.steps)->speedup);
        grid_add(&grid, "%zu", prospect.steps_for_most);
        grid_end_row(&grid);
    }
    if (!grid_count_rows(&grid))
        return;
    terminal_newline(terminal);
    grid_write(&grid, 0, terminal);
}

static void write_cluster(const struct loops_view *view, const struct loop_cluster *cluster,
                          const struct terminal *terminal)
{
    const struct loop_study *study = view->study;
    AUTO(strbuf_deinit) struct strbuf size = { 0 };
    strbuf_printf(&size, "%zu loop%s", cluster->members.count, text_plural(cluster->members.count));
    if (study->has_time)
        strbuf_printf(&size, ", %s of the time", figure_percent(cluster->share).text);
    AUTO_FREE char *lead = xasprintf("%td. ", cluster - view->clusters->items + 1);
    terminal_paragraph(terminal, STYLE_BOLD, lead, "%s: %s", strbuf_text(&size),
                       cluster->character);

    AUTO(grid_deinit) struct grid grid = { 0 };
    begin_grid(study, false, &grid);
    size_t shown = view->limit ? MIN(cluster->members.count, CLUSTER_ROWS) : cluster->members.count;
    for (size_t i = 0; i < shown; i++)
        add_row(study, &study->loops.items[cluster->members.items[i]], false, &grid);
    grid_write(&grid, strlen(lead), terminal);
    if (shown < cluster->members.count)
        terminal_paragraph(terminal, STYLE_DIM, "   ", "and %zu more",
                           cluster->members.count - shown);
}

static void write_clusters(const struct loops_view *view, const struct terminal *terminal)
{
    size_t count = view->clusters->count;
    size_t shown = view->limit ? MIN(count, view->limit) : count;
    for (size_t i = 0; i < shown; i++) {
        write_cluster(view, &view->clusters->items[i], terminal);
        terminal_newline(terminal);
    }
    terminal_paragraph(terminal, STYLE_DIM, "", "%zu cluster%s of similar loops%s", count,
                       text_plural(count),
                       view->limit ? "; --limit 0 shows all, with all their members." : ".");
}

static bool deserves_detail(const struct studied_loop *loop)
{
    bool is_main = loop->part == PART_ONLY || loop->part == PART_MAIN;
    return loop->model && (is_main || loop->time > LEAST_PART_SHARE * loop->source_time);
}

static void write_details(const struct loops_view *view, const struct terminal *terminal)
{
    size_t count = loops_view_count(view);
    for (size_t i = 0; i < count; i++) {
        const struct studied_loop *loop = &view->study->loops.items[i];
        if (!loop->model && loop->measured.experiment)
            loop_write_detail(view, loop, terminal);
        if (!loop->model || !(view->shows_all_parts || deserves_detail(loop)))
            continue;
        loop_write_detail(view, loop, terminal);
        if (view->shows_pipeline)
            loop_write_pipeline(view, loop, terminal);
    }
}

static const char *basis_of_ranking(const struct loop_study *study)
{
    if (study->instructions)
        return "Ir, the share of all instructions that are a loop's own, and trips, its mean "
               "iterations each time it is entered, are simulated. ";
    return study->has_time ? "Time is measured, and is a loop's own. " : "";
}

static void write_footer(const struct loops_view *view, const struct terminal *terminal)
{
    bool has_bounds = false, has_noise = false;
    for (size_t i = 0; i < view->study->loops.count; i++) {
        const struct model_estimate *estimate = studied_loop_estimate(&view->study->loops.items[i]);
        has_bounds |= estimate && estimate->unknown.count;
        has_noise |= estimate && estimate->is_noisy;
    }
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_DIM, "",
                       "%sCycles and gains are modelled, for one iteration with its data in L1: a "
                       "loop that waits for memory gains less. vector is the share of its work "
                       "that is done by vector instructions, and full the share of the widest "
                       "vectors that it fills.%s%s%s",
                       basis_of_ranking(view->study),
                       has_bounds ? " >= marks a loop with calls or instructions of unknown cost."
                                  : "",
                       has_noise ? " ~ marks one that rests on a noisy measurement." : "",
                       view->shows_detail ? "" : " For detail, add --function NAME.");
}

void loops_write_text(const struct loops_view *view, const struct terminal *terminal)
{
    if (view->clusters)
        write_clusters(view, terminal);
    else
        write_table(view, terminal);
    if (!view->shows_detail && !view->clusters)
        experiments_write_summary(view, terminal);
    if (view->shows_detail)
        write_details(view, terminal);
    else if (!view->clusters)
        write_prospects(view->study, terminal);
    if (view->study->loops.count)
        write_footer(view, terminal);
}
