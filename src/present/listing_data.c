// Annotated functions for scripts.
#include "analyze/place.h"
#include "present/json.h"
#include "present/listing.h"

// From the innermost out.
static json_t *json_of_calls(const struct run *run, uint32_t frame)
{
    json_t *calls = json_array();
    for (struct place place = place_of_frame(run, frame); place_step_out(run, &place);) {
        json_array_append_new(calls, json_pack("{so so}", "file",
                                               json_of_text(run->files.items[place.file].path),
                                               "line", json_of_line(place.line)));
    }
    return calls;
}

static json_t *json_of_listed_code(const struct run *run, const struct annotation *annotation)
{
    json_t *rows = json_of_rows(&annotation->instructions);
    for (size_t i = 0; i < annotation->frames.count; i++) {
        json_object_set_new(json_array_get(rows, i), "inlined_at",
                            json_of_calls(run, annotation->frames.items[i]));
    }
    return rows;
}

json_t *json_of_annotation(const struct run *run, const struct annotation *annotation)
{
    const struct run_function *function = &run->functions.items[annotation->function];
    json_t *density = json_array();
    for (size_t i = 0; i < annotation->density_count; i++)
        json_array_append_new(density, json_of_real(annotation->density[i]));
    json_t *object = json_object();
    json_object_set_new(object, "function", json_of_text(function->name));
    json_object_set_new(object, "full_name", json_of_text(function->full_name));
    json_object_set_new(object, "module", json_of_text(run_module_name(run, function->module)));
    json_object_set_new(object, "file", json_of_text(run->files.items[function->file].path));
    json_object_set_new(object, "line", json_of_line(function->line));
    json_object_set_new(object, "totals", json_of_totals(&annotation->lines));
    json_object_set_new(object, "basis", json_of_bases(&annotation->lines));
    json_object_set_new(object, "density", density);
    json_object_set_new(object, "lines", json_of_rows(&annotation->lines));
    json_object_set_new(object, "instructions", json_of_listed_code(run, annotation));
    return object;
}

void listing_tabulate(const struct run *run, const struct annotation_vec *annotations,
                      struct table *table)
{
    table_add_column(table, (struct column){ .name = "function" });
    vec_foreach (column, &annotations->items[0].instructions.columns)
        table_add_column(table, *column);
    vec_foreach (annotation, annotations) {
        const struct table *instructions = &annotation->instructions;
        for (size_t i = 0; i < instructions->row_count; i++) {
            struct value *row = table_add_row(table);
            row[0] = value_text(run->functions.items[annotation->function].full_name);
            memcpy(row + 1, table_row(instructions, i), instructions->columns.count * sizeof *row);
        }
    }
}
