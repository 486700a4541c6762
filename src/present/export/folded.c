// Folded stacks, for flame graphs: a line for each stack, with its weight.
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "present/escape.h"
#include "present/export/export.h"
#include "present/terminal.h"

// Readers would take a number at the end of the stack for a second weight.
static void hide_last_number(struct strbuf *stack)
{
    size_t end = stack->count;
    while (end && (isdigit((unsigned char)stack->items[end - 1]) || stack->items[end - 1] == '.'))
        end--;
    if (end && end < stack->count && stack->items[end - 1] == ' ')
        stack->items[end - 1] = '_';
}

static void write_line(const char *stack, int64_t weight, FILE *stream)
{
    AUTO(strbuf_deinit) struct strbuf escaped = { 0 };
    escape_for_terminal(&escaped, stack);
    hide_last_number(&escaped);
    fprintf(stream, "%s %" PRId64 "\n", strbuf_text(&escaped), weight);
}

// Readers call the weights samples. So unless it is asked for by name, time is in periods, which
// are the samples and the time that only the clocks saw.
static int64_t choose_unit(const struct export_request *request, const struct run_metric *metric)
{
    bool is_time = text_equal(metric->unit, "ns");
    if (is_time && metric->period > 0 && !request->metric) {
        strset_printf(request->notes, "Each weight of 1 is %s ns of %s (%s).",
                      figure_count(metric->period).text, metric->name, basis_name(metric->basis));
        return metric->period;
    }
    strset_printf(request->notes, "The weights are %s%s (%s).", is_time ? "nanoseconds of " : "",
                  metric->name, basis_name(metric->basis));
    return 1;
}

struct error *export_folded(const struct export_request *request, FILE *stream)
{
    uint32_t metric;
    TRY(export_choose_metric(request, &metric));
    AUTO(tally_deinit) struct tally tally = { 0 };
    TRY(tally_init(&tally, request->run, request->settings,
                   &(struct tally_options){ .by = "full_stack", .where = request->where }));
    int64_t unit = choose_unit(request, &request->run->metrics.items[metric]);
    for (uint32_t cell = 0; cell < tally_cell_count(&tally); cell++) {
        int64_t amount = sums_row(&tally.sums, cell)[metric];
        int64_t weight = amount / unit + (amount % unit > (unit - 1) / 2);
        if (weight)
            write_line(tuples_at(&tally.outer, cell)->text, weight, stream);
    }
    return NULL;
}
