#include <math.h>

#include "base/text.h"
#include "present/escape.h"
#include "present/roofline/roofline.h"

#define WIDTH 900
#define LEFT 70.0
#define RIGHT 740.0
#define TOP 50.0
#define BOTTOM 500.0
#define ROW_HEIGHT 18
#define LEGEND_TOP 570
#define NAME_COLUMNS 60
#define LABEL_STAGGER 90 // the roofs of two levels may lie close

static const char *const level_colors[ROOFLINE_LEVELS] = { "#0072b2", "#009e73", "#b87800",
                                                           "#c0392b" };

// In powers of ten.
struct axis {
    double low;
    double high;
};

struct chart {
    const struct roofline *roofline;
    FILE *stream;
    unsigned cores;
    bool has_single;
    double peak;    // the highest roof of arithmetic
    double fastest; // level of memory
    struct axis x;
    struct axis y;
};

static double x_of(const struct chart *chart, double intensity)
{
    double along = (log10(intensity) - chart->x.low) / (chart->x.high - chart->x.low);
    return LEFT + (RIGHT - LEFT) * fmin(fmax(along, 0), 1);
}

static double y_of(const struct chart *chart, double gflops)
{
    double along = (log10(gflops) - chart->y.low) / (chart->y.high - chart->y.low);
    return BOTTOM - (BOTTOM - TOP) * fmin(fmax(along, 0), 1);
}

static void widen(struct axis *axis, double value)
{
    if (!isnormal(value) || value < 0)
        return;
    axis->low = fmin(axis->low, floor(log10(value) - 0.1));
    axis->high = fmax(axis->high, ceil(log10(value) + 0.1));
}

static bool is_drawn(const struct chart *chart, const struct roof *roof)
{
    return roof->cores == chart->cores &&
           (roof->element_bytes != 4 || (chart->has_single && roof->is_widest));
}

static void lay_out(struct chart *chart)
{
    vec_foreach (point, &chart->roofline->points) {
        chart->cores = MAX(chart->cores, point->threads);
        chart->has_single |= point->element_bytes == 4;
        widen(&chart->x, point->levels[point->busiest].intensity);
        widen(&chart->y, point->gflops);
    }
    vec_foreach (roof, &chart->roofline->roofs) {
        double *highest = roof->level ? &chart->fastest : &chart->peak;
        if (is_drawn(chart, roof))
            *highest = fmax(*highest, roof->value);
    }
    widen(&chart->y, chart->peak);
}

static void write_escaped(FILE *stream, const char *text)
{
    AUTO(strbuf_deinit) struct strbuf safe = { 0 };
    escape_to_width(&safe, text, NAME_COLUMNS, false);
    for (const char *at = strbuf_text(&safe); *at; at++) {
        if (strchr("<>&\"'", *at))
            fprintf(stream, "&#%d;", *at);
        else
            fputc(*at, stream);
    }
}

static void draw_line(const struct chart *chart, double x1, double y1, double x2, double y2,
                      const char *color, double width)
{
    fprintf(chart->stream,
            "<line x1='%.1f' y1='%.1f' x2='%.1f' y2='%.1f' stroke='%s' stroke-width='%g'/>\n", x1,
            y1, x2, y2, color, width);
}

static void draw_axes(const struct chart *chart)
{
    FILE *stream = chart->stream;
    for (int power = (int)chart->x.low; power <= (int)chart->x.high; power++) {
        double x = x_of(chart, exp10(power));
        draw_line(chart, x, TOP, x, BOTTOM, "#ddd", 1);
        fprintf(stream, "<text x='%.1f' y='%g' text-anchor='middle'>%g</text>\n", x, BOTTOM + 18,
                exp10(power));
    }
    for (int power = (int)chart->y.low; power <= (int)chart->y.high; power++) {
        double y = y_of(chart, exp10(power));
        draw_line(chart, LEFT, y, RIGHT, y, "#ddd", 1);
        fprintf(stream, "<text x='%g' y='%.1f' text-anchor='end'>%g</text>\n", LEFT - 8, y + 4,
                exp10(power));
    }
    fprintf(stream,
            "<text x='%g' y='%g' text-anchor='middle'>flops a byte, at the level that has the "
            "point's colour</text>\n"
            "<text transform='translate(20 %g) rotate(-90)' text-anchor='middle'>GFLOP/s</text>\n",
            (LEFT + RIGHT) / 2, BOTTOM + 40, (TOP + BOTTOM) / 2);
}

static const char *color_of(unsigned level)
{
    return level_colors[MIN(level, ROOFLINE_LEVELS) - 1];
}

static void draw_slope(const struct chart *chart, const struct roof *roof, const char *name)
{
    double from = fmax(exp10(chart->x.low), exp10(chart->y.low) / roof->value);
    double top = chart->peak > 0 ? chart->peak : exp10(chart->y.high);
    double to = fmin(exp10(chart->x.high), top / roof->value);
    double x1 = x_of(chart, from);
    double y1 = y_of(chart, from * roof->value);
    double x2 = x_of(chart, to);
    double y2 = y_of(chart, to * roof->value);
    draw_line(chart, x1, y1, x2, y2, color_of(roof->level), 2);
    fprintf(chart->stream,
            "<text transform='translate(%.1f %.1f) rotate(%.1f)' x='%u' y='-4' fill='%s'>"
            "%s, %.0f GB/s</text>\n",
            x1, y1, atan2(y2 - y1, x2 - x1) * 180 / M_PI,
            14 + LABEL_STAGGER * (MIN(roof->level, ROOFLINE_LEVELS) - 1), color_of(roof->level),
            name, roof->value);
}

static void draw_roof(const struct chart *chart, const struct roof *roof)
{
    AUTO_FREE char *name = roof_name(roof);
    if (roof->level) {
        draw_slope(chart, roof, name);
        return;
    }
    double y = y_of(chart, roof->value);
    double x = chart->fastest > 0 ? x_of(chart, roof->value / chart->fastest) : LEFT;
    draw_line(chart, x, y, RIGHT, y, "#444", roof->is_widest ? 2 : 1);
    fprintf(chart->stream, "<text x='%g' y='%.1f'>%s, %.0f</text>\n", RIGHT + 6, y + 4, name,
            roof->value);
}

static void draw_point(const struct chart *chart, const struct roofline_point *point, int number)
{
    FILE *stream = chart->stream;
    const struct roofline_traffic *traffic = &point->levels[point->busiest];
    double x = x_of(chart, traffic->intensity);
    double y = y_of(chart, point->gflops);
    // A region often lies on its loop, so it is a ring around that, with its number on the left.
    double radius = (point->loop ? 4 : 8) + 6 * sqrt(point->share);
    fprintf(stream,
            "<circle cx='%.1f' cy='%.1f' r='%.1f' fill='%s' fill-opacity='%g' stroke='%s'/>\n"
            "<text x='%.1f' y='%.1f' text-anchor='%s'>%d</text>\n",
            x, y, radius, color_of(traffic->level), point->loop ? 0.75 : 0,
            color_of(traffic->level), point->loop ? x + radius + 7 : x - radius - 3, y + 4,
            point->loop ? "start" : "end", number);
    fprintf(stream, "<text x='%g' y='%d'>%d. ", LEFT, LEGEND_TOP + (number - 1) * ROW_HEIGHT,
            number);
    AUTO_FREE char *name = roofline_point_name(chart->roofline, point);
    write_escaped(stream, name);
    fprintf(stream,
            ": %.0f%% of the time, %.3g GFLOP/s on %u thread%s, %.3g flops a byte of %s</text>\n",
            100 * point->share, point->gflops, point->threads, text_plural(point->threads),
            traffic->intensity, level_name(traffic->level));
}

void roofline_write_svg(const struct roofline *roofline, FILE *stream)
{
    struct chart chart = { roofline, stream, .cores = 1, .x = { -2, 2 }, .y = { -1, 1 } };
    lay_out(&chart);
    size_t height = LEGEND_TOP + roofline->points.count * ROW_HEIGHT;
    fprintf(
        stream,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' "
        "font-family='sans-serif' font-size='12' fill='#222'>\n"
        "<rect width='100%%' height='100%%' fill='white'/>\n<text x='%g' y='28' font-size='14'>",
        WIDTH, height, LEFT);
    write_escaped(stream, roofline->run->recordings.items[1].program);
    fprintf(stream, ": roofs measured for %u core%s, points estimated in snapshots</text>\n",
            chart.cores, text_plural(chart.cores));
    draw_axes(&chart);
    vec_foreach (roof, &roofline->roofs) {
        if (is_drawn(&chart, roof))
            draw_roof(&chart, roof);
    }
    vec_foreach (point, &roofline->points)
        draw_point(&chart, point, (int)(point - roofline->points.items) + 1);
    fputs("</svg>\n", stream);
}
