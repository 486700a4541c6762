#include <math.h>

#include "base/text.h"
#include "present/json.h"
#include "present/tries.h"

static json_t *json_of_assumptions(const char *assumes)
{
    json_t *list = json_array();
    for (const char *rest = assumes; rest;) {
        const char *end = strstr(rest, TRY_ASSUMPTION_SEPARATOR);
        AUTO_FREE char *assumption = end ? xstrndup(rest, (size_t)(end - rest)) : xstrdup(rest);
        json_array_append_new(list, json_of_text(assumption));
        rest = end ? end + strlen(TRY_ASSUMPTION_SEPARATOR) : NULL;
    }
    return list;
}

static json_t *json_of_options(const struct try_row *row)
{
    json_t *list = row->options.count ? json_array() : json_null();
    vec_foreach (word, &row->options)
        json_array_append_new(list, json_of_text(*word));
    return list;
}

static json_t *json_of_functions(const struct try_row *row)
{
    json_t *list = row->is_profiled ? json_array() : json_null();
    vec_foreach (change, &row->functions)
        json_array_append_new(list,
                              json_pack("{sososo}", "function", json_of_text(change->function),
                                        "time_before", json_of_real(change->before), "time_after",
                                        json_of_real(change->after)));
    return list;
}

static json_t *json_of_fixes(const struct try_row *row)
{
    json_t *list = json_array();
    vec_foreach (fix, &row->fixes) {
        if (!text_equal(fix->cause, TRY_BUILD_CAUSE))
            json_array_append_new(list, json_pack("{sosososo}", "cause", json_of_text(fix->cause),
                                                  "function", json_of_text(fix->function), "file",
                                                  json_of_text(fix->file), "line",
                                                  json_of_line(fix->line)));
    }
    if (row->is_profiled || json_array_size(list))
        return list;
    json_decref(list);
    return json_null();
}

static json_t *json_of_try(const struct try_row *row)
{
    if (!row)
        return json_null();
    json_t *object = json_object();
    json_object_set_new(object, "remedy", json_of_text(row->remedy));
    json_object_set_new(object, "kind", json_of_text(row->kind));
    json_object_set_new(object, "verdict", json_of_text(try_verdict_name(row->verdict)));
    json_object_set_new(object, "speedup", json_of_real(row->speedup));
    json_object_set_new(
        object, "speedup_range",
        isfinite(row->least_speedup)
            ? json_pack("[oo]", json_of_real(row->least_speedup), json_of_real(row->most_speedup))
            : json_null());
    json_object_set_new(object, "runs", json_integer(row->runs));
    json_object_set_new(object, "output", json_of_text(try_output_name(row->output)));
    json_object_set_new(object, "difference", json_of_real(row->difference));
    json_object_set_new(object, "first_difference", json_of_text(row->detail));
    json_object_set_new(object, "assumes", json_of_assumptions(row->assumes));
    json_object_set_new(object, "problem", json_of_text(row->problem));
    json_object_set_new(object, "log", json_of_text(row->log));
    json_object_set_new(object, "same_code_as", json_of_text(row->same_code_as));
    json_object_set_new(object, "how", json_of_text(row->how));
    json_object_set_new(object, "options", json_of_options(row));
    json_object_set_new(object, "functions", json_of_functions(row));
    json_object_set_new(object, "findings_gone", json_of_fixes(row));
    return object;
}

void tries_add_json(const struct try_report *report, FILE *stream)
{
    json_t *list = json_array();
    vec_foreach (row, &report->rows)
        json_array_append_new(list, json_of_try(row));
    json_add_member("tries", list, stream);
    json_add_member("best", json_of_try(try_report_best(report)), stream);
    json_add_member("best_portable", json_of_try(try_report_best_portable(report)), stream);
}

void try_report_write_json(const struct try_report *report, const char *path,
                           const struct strset *notes, FILE *stream)
{
    json_begin_document(notes, stream);
    json_add_member("file", json_of_text(path), stream);
    json_add_member("baseline",
                    json_pack("{sososi}", "seconds", json_of_real(report->baseline_seconds), "rate",
                              json_of_real(report->baseline_rate), "runs",
                              (int)report->baseline_runs),
                    stream);
    tries_add_json(report, stream);
    json_end_document(stream);
}
