// A few iterations, cycle by cycle.
#include "base/text.h"
#include "model/schedule.h"
#include "present/grid.h"
#include "present/loops/view.h"

#define INDENT 2
#define NARROWEST_TIMELINE 24
#define WIDEST_TIMELINE 64

// What the other columns usually take.
#define BESIDE_TIMELINE 70

// Where a mark stands for several cycles, running shows over waiting.
static char mark_for(const struct model_event *event, uint32_t from, uint32_t to)
{
    uint32_t end = MAX(event->completed, event->started + 1);
    if (to <= event->issued || from >= end)
        return ' ';
    if (to > event->started)
        return event->is_unknown ? '?' : '=';
    return from >= event->ready ? ':' : '.';
}

static void add_timeline(const struct model_event *event, uint32_t scale, struct grid *grid)
{
    AUTO(strbuf_deinit) struct strbuf marks = { 0 };
    for (uint32_t cycle = 0; cycle < MAX(event->completed, event->started + 1); cycle += scale)
        strbuf_putc(&marks, mark_for(event, cycle, cycle + scale));
    grid_add(grid, "%s", strbuf_text(&marks));
}

static void add_wait(const struct model_schedule *schedule, const struct model_event *event,
                     struct grid *grid)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    if (event->producer != X86_NONE) {
        const struct model_event *producer = &schedule->items[event->producer];
        strbuf_printf(&text, "%u.%u", producer->iteration + 1, producer->insn + 1);
    }
    if (event->wait == MODEL_WAIT_UNIT)
        strbuf_join(&text, ", ", cost_unit_name(event->unit));
    grid_add(grid, "%s", strbuf_text(&text));
}

static uint32_t cycles_for_each_mark(const struct model_schedule *schedule, size_t terminal_width)
{
    uint32_t last = 1;
    vec_foreach (event, schedule)
        last = MAX(last, MAX(event->completed, event->started + 1));
    size_t width = terminal_width == UNLIMITED_WIDTH ? 100 : terminal_width;
    size_t room =
        MIN(MAX(width, BESIDE_TIMELINE + NARROWEST_TIMELINE) - BESIDE_TIMELINE, WIDEST_TIMELINE);
    return (uint32_t)howmany(last, room);
}

void loop_write_pipeline(const struct loops_view *view, const struct studied_loop *loop,
                         const struct terminal *terminal)
{
    if (view->path >= loop->model->paths.count || !studied_loop_estimate(loop))
        return;
    const struct model_path *path = &loop->model->paths.items[view->path];
    AUTO_VEC struct model_schedule schedule = { 0 };
    model_schedule_path(path, view->study->costs, loops_view_iterations(view, path), &schedule);
    AUTO(commentary_deinit) struct commentary commentary;
    commentary_init(&commentary, view->study, loop, view->path, view->syntax);

    uint32_t scale = cycles_for_each_mark(&schedule, terminal->width);
    AUTO(grid_deinit) struct grid grid = { .alignments = "lLrrrll" };
    grid_add_heading(&grid, "|instruction|issue|start|done|timeline|waits for");
    vec_foreach (event, &schedule) {
        grid_add(&grid, "%u.%u", event->iteration + 1, event->insn + 1);
        grid_add(&grid, "%s", commentary.insns.items[event->insn].text);
        grid_add(&grid, "%u", event->issued);
        grid_add(&grid, "%u", event->started);
        grid_add(&grid, event->is_unknown ? "?" : "%u", event->completed);
        add_timeline(event, scale, &grid);
        add_wait(&schedule, event, &grid);
        grid_end_row(&grid);
    }
    terminal_newline(terminal);
    grid_write(&grid, INDENT, terminal);
    terminal_paragraph(
        terminal, STYLE_DIM, "  ",
        "Rows are iteration.instruction. A mark is %u modelled cycle%s: '=' running, "
        "'.' waiting for an input, ':' waiting for a unit.",
        scale, text_plural(scale));
}
