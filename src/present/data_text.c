#include <inttypes.h>

#include "base/text.h"
#include "present/data.h"
#include "present/table_text.h"

// Each structure and each contended object takes a paragraph, and not just a row.
#define ROWS_PER_PARAGRAPH 4

static void write_table(const struct table *table, const struct terminal *terminal)
{
    table_write_text(table, terminal);
    if (table->omitted_rows)
        terminal_paragraph(terminal, STYLE_DIM, "", "%zu more; --limit 0 shows all.",
                           table->omitted_rows);
}

static void write_objects(const struct data_study *study, const struct terminal *terminal)
{
    const struct data_costs *costs = &study->costs;
    terminal_newline(terminal);
    if (study->memory_cost == 0) {
        terminal_paragraph(terminal, STYLE_PLAIN, "",
                           "No instruction that touches memory was sampled.");
        return;
    }
    terminal_paragraph(
        terminal, STYLE_BOLD, "",
        "Instructions that touch memory have %s of the %s (%s); %s has no known object.",
        figure_percent(study->memory_cost / costs->whole).text, costs->name,
        basis_name(costs->basis), figure_percent(study->unattributed_cost / costs->whole).text);
    write_table(&study->objects, terminal);
}

static void add_gap_row(struct table *table, const char *text, int64_t start, int64_t size)
{
    struct value *row = table_add_row(table);
    row[1] = value_integer(start);
    row[2] = size ? value_integer(size) : value_text("");
    row[3] = row[5] = value_text("");
    row[4] = value_text(text);
}

static void tabulate_members(const struct data_study *study, const struct structure *structure,
                             struct table *table)
{
    static const char *const titles[] = { "offset", "size", "use", "field", "type" };
    struct column cost = data_costs_column(&study->costs);
    cost.is_brief = true;
    table_add_column(table, cost);
    array_foreach (title, titles)
        table_add_column(table, (struct column){ .name = *title });
    int64_t line = 0;
    vec_foreach (use, &structure->members) {
        const struct run_member *member = use->member;
        if (member->start / LINE_BYTES > line) {
            line = member->start / LINE_BYTES;
            add_gap_row(table, "--- cache line ---", line * LINE_BYTES, 0);
        }
        const struct value values[] = {
            data_costs_value(&study->costs, use->cost),
            value_integer(member->start),
            value_integer(member->size),
            value_text(use->is_hot ? "hot" : ""),
            value_text(member->name),
            value_text(member->declaration),
        };
        memcpy(table_add_row(table), values, sizeof values);
        if (use->hole_after)
            add_gap_row(table, "(hole)", member->start + member->size, use->hole_after);
    }
}

static void write_structure(const struct data_study *study, const struct structure *structure,
                            const struct terminal *terminal)
{
    terminal_newline(terminal);
    terminal_paragraph(
        terminal, STYLE_BOLD, "",
        "%s has %" PRId64 " bytes: %" PRId64 " hot, in %u cache line%s, and %" PRId64 " in holes.",
        study->run->types.items[structure->type].name, structure->size, structure->hot_bytes,
        structure->hot_lines, text_plural(structure->hot_lines), structure->hole_bytes);
    AUTO(table_deinit) struct table table = { 0 };
    tabulate_members(study, structure, &table);
    table_write_text(&table, terminal);
    AUTO(strbuf_deinit) struct strbuf advice = { 0 };
    data_study_suggest(study, structure, &advice);
    if (advice.count)
        terminal_paragraph(terminal, STYLE_PLAIN, "", "%s", strbuf_text(&advice));
}

static void write_contention(const struct data_study *study, const struct contention *contention,
                             size_t limit, const struct terminal *terminal)
{
    const char *object = study->run->objects.items[contention->object].name;
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, "",
                       "%s sharing of %zu cache line%s in %s, at 0x%" PRIx64 ": %s of the time.",
                       contention->is_false ? "False" : "True", contention->lines,
                       text_plural(contention->lines), object ?: "an unknown object",
                       contention->address,
                       figure_percent(contention->time / study->costs.whole).text);
    AUTO(table_deinit) struct table sides = { 0 };
    data_study_sides(study, contention, &sides);
    table_limit(&sides, limit);
    write_table(&sides, terminal);
    AUTO(strbuf_deinit) struct strbuf advice = { 0 };
    contention_suggest(study->run, contention, &advice);
    terminal_paragraph(terminal, STYLE_PLAIN, "", "%s", strbuf_text(&advice));
}

static size_t count_shown(size_t count, size_t limit)
{
    return limit ? MIN(count, howmany(limit, ROWS_PER_PARAGRAPH)) : count;
}

static void write_rest(size_t count, size_t limit, const char *noun,
                       const struct terminal *terminal)
{
    size_t rest = count - count_shown(count, limit);
    if (rest)
        terminal_paragraph(terminal, STYLE_DIM, "", "%zu more %s%s; --limit 0 shows all.", rest,
                           noun, text_plural(rest));
}

void data_write_text(const struct data_study *study, size_t limit, const struct terminal *terminal)
{
    write_objects(study, terminal);
    for (size_t i = 0; i < count_shown(study->sharing.count, limit); i++)
        write_contention(study, &study->sharing.items[i], limit, terminal);
    write_rest(study->sharing.count, limit, "contended object", terminal);
    for (size_t i = 0; i < count_shown(study->structures.count, limit); i++)
        write_structure(study, &study->structures.items[i], terminal);
    write_rest(study->structures.count, limit, "structure", terminal);
    if (study->heap.row_count) {
        terminal_newline(terminal);
        terminal_paragraph(terminal, STYLE_BOLD, "", "The heap by site, in bytes (measured):");
        write_table(&study->heap, terminal);
    }
}
