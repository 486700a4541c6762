#include <math.h>

#include "base/text.h"
#include "present/grid.h"
#include "present/roofline/roofline.h"

static void add_number(struct grid *grid, double number)
{
    if (isnan(number))
        grid_add(grid, "-");
    else
        grid_add(grid, number >= 1000 && isfinite(number) ? "%.0f" : "%.3g", number);
}

static void add_point(const struct roofline *roofline, const struct roofline_point *point,
                      struct grid *grid)
{
    AUTO_FREE char *name = roofline_point_name(roofline, point);
    grid_add(grid, "%s", figure_percent(point->share).text);
    grid_add(grid, "%s", name);
    grid_add(grid, "%u", point->threads);
    add_number(grid, point->flops / 1e9);
    add_number(grid, point->levels[point->busiest].bytes / 1e9);
    grid_add(grid, "%s", level_name(point->levels[point->busiest].level));
    add_number(grid, point->levels[point->busiest].intensity);
    add_number(grid, point->gflops);
    add_number(grid, point->roof_gflops);
    if (roofline_point_limit(point)) {
        grid_add(grid, "%.0f%%", 100 * point->gflops / point->roof_gflops);
        grid_add(grid, "%s", roofline_point_limit(point));
    }
    grid_end_row(grid);
}

static void write_points(const struct roofline *roofline, const struct terminal *terminal)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "rLrrrlrrrrl" };
    grid_add_heading(&grid, "time|loop|threads|GFLOP|GB|from|flop/B|GFLOP/s|roof|of it|set by");
    vec_foreach (point, &roofline->points)
        add_point(roofline, point, &grid);
    if (grid_count_rows(&grid))
        grid_write(&grid, 0, terminal);
    else
        terminal_paragraph(terminal, STYLE_PLAIN, "",
                           "No hot loop is known to do floating-point arithmetic.");
}

static void write_roofs(const struct roofline *roofline, const struct terminal *terminal)
{
    AUTO(grid_deinit) struct grid grid = { .alignments = "lrrl" };
    grid_add_heading(&grid, "roof|cores|measured");
    vec_foreach (roof, &roofline->roofs) {
        AUTO_FREE char *name = roof_name(roof);
        grid_add(&grid, "%s", name);
        grid_add(&grid, "%u", roof->cores);
        grid_add(&grid, "%.1f", roof->value);
        grid_add(&grid, "%s%s", roof->level ? "GB/s" : "GFLOP/s", roof->is_noisy ? ", noisy" : "");
        grid_end_row(&grid);
    }
    if (!grid_count_rows(&grid))
        return;
    terminal_newline(terminal);
    grid_write(&grid, 0, terminal);
}

void roofline_write_text(const struct roofline *roofline, const struct terminal *terminal)
{
    write_points(roofline, terminal);
    write_roofs(roofline, terminal);
    if (!roofline->points.count)
        return;
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_DIM, "",
                       "Time and roofs are measured. Flops and bytes are estimates for the whole "
                       "run, from iterations that were simulated and timed in a snapshot; on a "
                       "busy machine they may be off by a third. The "
                       "bytes are those of the level that is nearest to its roof. For a chart, add "
                       "-o FILE.svg.");
}
