#include "present/threads.h"

#include "present/json.h"
#include "present/table_text.h"

#define LABEL_WIDTH 24
#define NARROWEST_TIMELINE 20
#define WIDEST_TIMELINE 72

// The last is for a slice in which nothing was seen of the thread.
static const char letters[STATE_COUNT + 1] = {
    [STATE_USER] = '#',     [STATE_SYSTEM] = 's',  [STATE_FAULT] = 'f',
    [STATE_RUNNABLE] = 'r', [STATE_LOCK] = '-',    [STATE_IO] = 'i',
    [STATE_SLEEP] = '.',    [STATE_UNKNOWN] = '?', [STATE_COUNT] = ' ',
};

size_t threads_timeline_width(const struct terminal *terminal)
{
    size_t room = terminal->width - MIN(terminal->width, LABEL_WIDTH + strlen(" ||"));
    return MIN(MAX(room, NARROWEST_TIMELINE), WIDEST_TIMELINE);
}

// The caller frees it.
static char *draw_thread(const struct timeline *timeline, uint32_t thread)
{
    char *line = new_array(char, timeline->slices.count + 1);
    for (size_t slice = 0; slice < timeline->slices.count; slice++)
        line[slice] = letters[timeline_main_state(timeline, thread, slice)];
    return line;
}

static int by_cpu_time(const void *left, const void *right, void *context)
{
    const struct thread_account *threads = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return COMPARE(thread_cpu_time(&threads[b + 1]), thread_cpu_time(&threads[a + 1]))
               ?: COMPARE(a, b);
}

// A run file has its threads in the order in which they were first sampled, which is chance.
static int by_birth(const void *left, const void *right, void *context)
{
    const struct run *run = context;
    const struct run_thread *a = &run->threads.items[*(const uint32_t *)left + 1];
    const struct run_thread *b = &run->threads.items[*(const uint32_t *)right + 1];
    return COMPARE(run->processes.items[a->process].recording,
                   run->processes.items[b->process].recording)
               ?: COMPARE(a->began, b->began) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a, b);
}

// The busiest threads, as positions in their table, the eldest first.
static void choose_threads(const struct threads_view *view, struct u32_vec *rows)
{
    for (uint32_t row = 0; row + 1 < view->study->run->threads.count; row++)
        vec_push(rows, row);
    vec_sort_with(rows, by_cpu_time, view->study->threads);
    rows->count = MIN(rows->count, view->limit ?: rows->count);
    vec_sort_with(rows, by_birth, (void *)view->study->run);
}

static void write_timeline(const struct threads_view *view, const struct terminal *terminal)
{
    AUTO(strset_deinit) struct strset labels = { 0 };
    AUTO_VEC struct u32_vec rows = { 0 };
    choose_threads(view, &rows);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, "", "Timeline, %s to a column",
                       figure_seconds(view->timeline->slices.length).text);
    vec_foreach (row, &rows) {
        const char *label = thread_label(view->study->run, *row + 1, &labels);
        AUTO_FREE char *states = draw_thread(view->timeline, *row + 1);
        AUTO_FREE char *line = xasprintf(" |%s|", states);
        terminal_space(terminal, LABEL_WIDTH - terminal_write_cut(terminal, STYLE_PLAIN, label,
                                                                  LABEL_WIDTH, true));
        terminal_write(terminal, STYLE_PLAIN, line);
        terminal_newline(terminal);
    }
    AUTO(strbuf_deinit) struct strbuf legend = { 0 };
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        strbuf_printf(&legend, "%s%c %s", state ? ", " : "", letters[state], state_name(state));
    terminal_paragraph(terminal, STYLE_DIM, "", "%s", strbuf_text(&legend));
}

static void make_table(const struct threads_view *view, size_t section, struct table *table)
{
    thread_sections[section].tabulate(view->study, table);
    if (section) {
        table_limit(table, view->limit);
        return;
    }
    AUTO_VEC struct u32_vec rows = { 0 };
    choose_threads(view, &rows);
    table_select(table, &rows);
}

// The threads have more states than a terminal has room for, and most runs use few of them.
static void hide_empty_times(struct table *table)
{
    for (size_t column = 0; column < table->columns.count; column++) {
        bool is_empty = table->columns.items[column].kind == COLUMN_SECONDS;
        for (size_t row = 0; row < table->row_count; row++)
            is_empty &= value_number(table_row(table, row)[column]) < 1e-3;
        table->columns.items[column].is_detail |= is_empty;
    }
}

static void write_section(const struct threads_view *view, size_t section,
                          const struct terminal *terminal)
{
    AUTO(table_deinit) struct table table = { 0 };
    make_table(view, section, &table);
    if (!table.row_count)
        return;
    if (!section)
        hide_empty_times(&table);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s", thread_sections[section].title);
    table_write_text(&table, terminal);
    if (table.omitted_rows)
        terminal_paragraph(terminal, STYLE_DIM, "", "%zu more; --limit 0 shows all.",
                           table.omitted_rows);
}

void threads_write_text(const struct threads_view *view, const struct terminal *terminal)
{
    const struct thread_summary *summary = view->summary;
    write_timeline(view, terminal);
    for (size_t section = 0; section < thread_section_count; section++)
        write_section(view, section, terminal);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_PLAIN, "",
                       "On average %.1f threads%s worked at once. For %s of the time one worked "
                       "alone, outside any OpenMP region.",
                       summary->parallelism, view->study->is_job ? " of a rank" : "",
                       figure_percent(summary->serial_share).text);
    vec_foreach (remark, &summary->remarks.strings)
        terminal_paragraph(terminal, STYLE_WARM, "", "%s", *remark);
    terminal_paragraph(terminal, STYLE_DIM, "", "All figures are measured.");
}

static json_t *json_of_timeline(const struct threads_view *view)
{
    AUTO_VEC struct u32_vec rows = { 0 };
    choose_threads(view, &rows);
    json_t *lines = json_array();
    vec_foreach (row, &rows) {
        AUTO_FREE char *line = draw_thread(view->timeline, *row + 1);
        json_array_append_new(lines, json_string(line));
    }
    return json_pack("{soso}", "slice", json_of_real(view->timeline->slices.length), "threads",
                     lines);
}

void threads_add_json(const struct threads_view *view, FILE *stream)
{
    const struct thread_summary *summary = view->summary;
    json_add_member("basis", json_string("measured"), stream);
    json_add_member("parallelism", json_of_real(summary->parallelism), stream);
    json_add_member("serial_share", json_of_real(summary->serial_share), stream);
    json_add_member("rank_imbalance", json_of_real(summary->rank_imbalance), stream);
    json_add_member("oversubscribed", json_boolean(summary->is_oversubscribed), stream);
    json_add_member("remarks", json_of_strings(&summary->remarks.strings), stream);
    for (size_t section = 0; section < thread_section_count; section++) {
        AUTO(table_deinit) struct table table = { 0 };
        make_table(view, section, &table);
        json_add_rows(thread_sections[section].name, &table, stream);
    }
    json_add_member("timeline", json_of_timeline(view), stream);
}
