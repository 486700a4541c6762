#include "present/json.h"

#include <math.h>

#include "present/roofline/roofline.h"

static json_t *json_of_roof(const struct roof *roof)
{
    AUTO_FREE char *name = roof_name(roof);
    json_t *object =
        json_pack("{ss ss si sb}", "name", name, "kind", roof->level ? "bandwidth" : "arithmetic",
                  "cores", roof->cores, "is_noisy", roof->is_noisy);
    json_object_set_new(object, roof->level ? "gbytes" : "gflops", json_of_rounded(roof->value));
    if (!roof->level) {
        json_object_set_new(object, "vector_bytes", json_integer(roof->vector_bytes));
        json_object_set_new(object, "element_bytes", json_integer(roof->element_bytes));
    }
    return object;
}

static json_t *json_of_traffic(const struct roofline_traffic *traffic)
{
    return json_pack("{so so so}", "bytes", json_of_count(round(traffic->bytes)), "intensity",
                     json_of_real(traffic->intensity), "roof_gflops",
                     json_of_real(traffic->roof_gflops));
}

static void set_place(json_t *object, const struct run *run, const struct roofline_point *point)
{
    const struct run_loop *loop = &run->loops.items[point->loop];
    json_object_set_new(object, "function",
                        json_of_text(run->functions.items[loop->function].name));
    json_object_set_new(object, "file", json_of_text(run->files.items[point->place.file].path));
    json_object_set_new(object, "line", json_of_line(point->place.line));
    json_object_set_new(object, "address",
                        point->loop ? json_of_address(loop->address) : json_null());
    json_object_set_new(object, "region", json_of_text(run->regions.items[point->region].name));
}

static json_t *json_of_point(const struct run *run, const struct roofline_point *point)
{
    const struct roofline_traffic *busiest = &point->levels[point->busiest];
    json_t *object = json_object();
    set_place(object, run, point);
    json_object_set_new(object, "time", json_of_real(point->time));
    json_object_set_new(object, "share", json_of_real(point->share));
    json_object_set_new(object, "coverage", json_of_rounded(point->coverage));
    json_object_set_new(object, "threads", json_integer(point->threads));
    json_object_set_new(object, "flops", json_of_count(round(point->flops)));
    json_object_set_new(object, "level", json_string(level_name(busiest->level)));
    json_object_set_new(object, "bytes", json_of_count(round(busiest->bytes)));
    json_object_set_new(object, "intensity", json_of_real(busiest->intensity));
    json_object_set_new(object, "gflops", json_of_real(point->gflops));
    json_object_set_new(object, "roof_gflops", json_of_real(point->roof_gflops));
    json_object_set_new(object, "limit", json_of_text(roofline_point_limit(point)));
    json_t *levels = json_object();
    array_foreach (traffic, point->levels)
        json_object_set_new(levels, level_name(traffic->level), json_of_traffic(traffic));
    json_object_set_new(object, "levels", levels);
    return object;
}

json_t *json_of_roofline(const struct roofline *roofline)
{
    json_t *roofs = json_array();
    json_t *points = json_array();
    vec_foreach (roof, &roofline->roofs)
        json_array_append_new(roofs, json_of_roof(roof));
    vec_foreach (point, &roofline->points)
        json_array_append_new(points, json_of_point(roofline->run, point));
    return json_pack("{s{ss ss ss ss} so so}", "basis", "roofs", "measured", "time", "measured",
                     "flops", basis_name(BASIS_WINDOWED), "bytes", basis_name(BASIS_WINDOWED),
                     "roofs", roofs, "points", points);
}
