#include "analyze/query/vocabulary.h"

#include "analyze/query/keys.h"

static void add(struct table *table, const char *kind, const char *name, const char *meaning)
{
    struct value *row = table_add_row(table);
    row[0] = value_text(kind);
    row[1] = table_keep(table, value_text(name));
    row[2] = table_keep(table, value_text(meaning));
}

void vocabulary_list(const struct settings *settings, struct table *table)
{
    static const char *const titles[] = { "kind", "name", "meaning" };
    array_foreach (title, titles)
        table_add_column(table, (struct column){ .name = *title });
    for (size_t i = 0; i < built_in_key_count; i++)
        add(table, "key", built_in_keys[i].name, built_in_keys[i].about);
    vec_foreach (key, &settings->keys)
        add(table, "key", key->name, key->text);
    add(table, "metric", "samples", "how many samples");
    add(table, "metric", "time", "CPU seconds in the code itself");
    add(table, "metric", "total_time", "CPU seconds with all that it calls");
    vec_foreach (metric, &settings->metrics)
        add(table, "metric", metric->name, metric->text);
    vec_foreach (view, &settings->views)
        add(table, "view", view->name, view->about ?: view->by);
    vec_foreach (set, &settings->sets)
        add(table, set->is_group ? "group" : "preset", set->name, set->about ?: set->events);
}
