#include "present/roofline/roofline.h"

void roofline_tabulate(const struct roofline *roofline, struct table *table)
{
    static const char *const figures[] = { "share",     "flops",  "bytes",
                                           "intensity", "gflops", "roof_gflops" };
    table_add_column(table, (struct column){ .name = "point" });
    table_add_column(table, (struct column){ .name = "threads" });
    table_add_column(table, (struct column){ .name = "level" });
    table_add_column(table, (struct column){ .name = "limit" });
    array_foreach (name, figures)
        table_add_column(table, (struct column){ .name = *name, COLUMN_NUMBER });
    vec_foreach (point, &roofline->points) {
        const struct roofline_traffic *traffic = &point->levels[point->busiest];
        const double values[] = { point->share,       point->flops,  traffic->bytes,
                                  traffic->intensity, point->gflops, point->roof_gflops };
        AUTO_FREE char *name = roofline_point_name(roofline, point);
        struct value *row = table_add_row(table);
        *row++ = table_keep(table, value_text(name));
        *row++ = value_integer(point->threads);
        *row++ = value_text(level_name(traffic->level));
        *row++ = value_text(roofline_point_limit(point));
        array_foreach (value, values)
            *row++ = value_real(*value);
    }
}
