// One fact to a line: the form, the quantity and the value in thousandths, with tabs between.
#include "machine/costs/cache.h"

#include <math.h>

#include "base/text.h"
#include "machine/store.h"

#define SCALE 1000.0

static bool learn_line(struct cost_table *table, char *line)
{
    struct cost_fact fact = { .form = strsep(&line, "\t") };
    fact.quantity = strsep(&line, "\t");
    unsigned thousandths;
    if (!line || !text_to_unsigned(line, &thousandths))
        return false;
    fact.value = thousandths / SCALE;
    return cost_table_learn(table, &fact);
}

void cost_cache_load(struct cost_table *table)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    AUTO_VEC struct string_vec lines = { 0 };
    if (store_load(COST_CACHE_NAME, &contents))
        text_split_lines(&contents, &lines);
    vec_foreach (line, &lines) {
        AUTO_FREE char *copy = xstrdup(*line);
        if (!learn_line(table, copy)) {
            cost_table_deinit(table);
            return;
        }
    }
}

static void add_line(void *text, const struct cost_fact *fact)
{
    if (!fact->is_noisy)
        strbuf_printf(text, "%s\t%s\t%ld\n", fact->form, fact->quantity,
                      lround(fact->value * SCALE));
}

void cost_cache_save(const struct cost_table *table)
{
    if (cost_table_is_empty(table) || table->core.is_noisy)
        return;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    cost_table_list(table, add_line, &text);
    succeeded(store_save(COST_CACHE_NAME, text.items, text.count));
}
