#include "present/overview_text.h"

#include <math.h>

#include "base/strbuf.h"
#include "base/text.h"

static void describe_times(const struct overview *overview, struct strbuf *line)
{
    bool is_several = overview->file_count > MAX(overview->rank_count, 1);
    if (is_several)
        strbuf_printf(line, "%zu runs, the first of ", overview->file_count);
    const char *subject = overview->is_system_wide ? "The system" : overview->first->program;
    const char *verb =
        overview->first->scope || overview->paused_time > 0 ? "was sampled for" : "ran";
    strbuf_printf(line, "%s%s", subject, is_several ? "," : "");
    if (isnan(overview->elapsed))
        strbuf_puts(line, " ran for an unknown time");
    else
        strbuf_printf(line, " %s %s", verb, figure_seconds(overview->elapsed).text);
    if (text_equal(overview->first->collector, "simulator"))
        strbuf_puts(line, " under the simulator");
    if (overview->thread_count)
        strbuf_printf(line, " on %zu thread%s", overview->thread_count,
                      text_plural(overview->thread_count));
    if (overview->rank_count > 1)
        strbuf_printf(line, " in %zu ranks", overview->rank_count);
    else if (overview->process_count > 1)
        strbuf_printf(line, " in %zu processes", overview->process_count);
    if (!isnan(overview->user_time + overview->system_time)) {
        strbuf_printf(line, ": %s user, %s system", figure_seconds(overview->user_time).text,
                      figure_seconds(overview->system_time).text);
    }
    if (overview->is_system_wide)
        strbuf_printf(line, "; its CPUs were idle for %s",
                      figure_seconds(overview->idle_time).text);
    bool has_figure = !isnan(overview->elapsed) || overview->is_system_wide ||
                      !isnan(overview->user_time + overview->system_time);
    strbuf_puts(line, has_figure ? " (measured)." : ".");
}

static void describe_sampling(const struct overview *overview, struct strbuf *line)
{
    strbuf_printf(line, "%s sample%s by %s", figure_count(overview->samples).text,
                  text_plural((uint64_t)overview->samples), overview->first->collector);
    if (overview->first->rate)
        strbuf_printf(line, " at %s Hz", figure_count(overview->first->rate).text);
    if (overview->samples) {
        strbuf_printf(line, "; %s lost, %s throttled, %s of stacks truncated",
                      figure_count(overview->lost).text, figure_count(overview->throttled).text,
                      figure_percent(overview->truncated_share).text);
    }
    strbuf_putc(line, '.');
}

void overview_write_text(const struct overview *overview, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf line = { 0 };
    describe_times(overview, &line);
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s", strbuf_text(&line));
    if (overview->first->rate || overview->samples) { // events are sampled at no one rate
        line.count = 0;
        describe_sampling(overview, &line);
        terminal_paragraph(terminal, STYLE_DIM, "", "%s", strbuf_text(&line));
    }
}
