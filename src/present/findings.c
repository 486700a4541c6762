#include "present/findings.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "present/json.h"

#define INDENT "   "
#define MOST_PLACES 4
#define MOST_ALTERNATIVES 2

static size_t shown_count(const struct advice *advice, size_t limit)
{
    return limit ? MIN(limit, advice->findings.count) : advice->findings.count;
}

static int digits_for(double speedup)
{
    return speedup < 1.5 ? 2 : speedup < 10;
}

// A bound is a share of the time: as a factor, one near the whole run would read as a promise.
void findings_describe_gain(enum basis basis, double speedup, struct strbuf *text)
{
    if (!basis)
        strbuf_puts(text, "the gain is not known");
    else if (basis == BASIS_BOUND)
        strbuf_printf(text, "up to %.0f%% of the run is at stake (bound)", 100 * (1 - 1 / speedup));
    else
        strbuf_printf(text, "the program would be about %.*fx as fast (%s)", digits_for(speedup),
                      speedup, basis_name(basis));
}

static void write_heading(const struct finding *finding, size_t number, bool names_process,
                          const struct terminal *terminal)
{
    AUTO_FREE char *lead = xasprintf("%zu. ", number);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_printf(&text, "%s in %s, ", finding->cause, finding->function);
    if (finding->file && finding->line)
        strbuf_printf(&text, "%s:%u", path_base(finding->file), finding->line);
    else if (finding->loop_address)
        strbuf_printf(&text, "the loop at %#" PRIx64 " in %s", finding->loop_address,
                      finding->module ?: "its module");
    else
        strbuf_puts(&text, finding->module ?: "");
    if (names_process && finding->process)
        strbuf_printf(&text, ", process %s", finding->process);
    terminal_paragraph(terminal, STYLE_BOLD, lead, "%s", strbuf_text(&text));

    text.count = 0;
    findings_describe_gain(finding->basis, finding->speedup, &text);
    terminal_paragraph(terminal, STYLE_WARM, INDENT, "%.0f%% of the time (measured); %s",
                       100 * finding->share, strbuf_text(&text));
}

static void write_other_places(const struct finding *finding, const struct terminal *terminal)
{
    if (finding->places.count < 2 || finding->places.items[1].share < 0.005)
        return;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    size_t shown = 1;
    while (shown < MIN(finding->places.count, MOST_PLACES) &&
           finding->places.items[shown].share >= 0.005)
        shown++;
    for (size_t i = 0; i < shown; i++) {
        const struct finding_place *place = &finding->places.items[i];
        strbuf_printf(&text, "%s%.0f%% in %s", i ? "; " : "", 100 * place->share, place->function);
        if (place->file && place->line)
            strbuf_printf(&text, ", %s:%u", path_base(place->file), place->line);
    }
    if (shown < finding->places.count)
        strbuf_printf(&text, "; and %zu more", finding->places.count - shown);
    terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "The places: %s.", strbuf_text(&text));
}

static void write_option(const struct finding_option *option, const char *lead, const char *joint,
                         enum style style, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf gain = { 0 };
    findings_describe_gain(option->basis, option->speedup, &gain);
    terminal_paragraph(terminal, style, INDENT, "%s %s %s %s.", lead, option->advice, joint,
                       strbuf_text(&gain));
}

static void write_fix(const struct finding *finding, const struct terminal *terminal)
{
    if (!finding->steps.count)
        terminal_paragraph(
            terminal, STYLE_PLAIN, INDENT, "%s %s",
            text_equal(finding->cause, "unexplained") ? "Next:" : "Fix:", finding->advice);
    vec_foreach (step, &finding->steps) {
        AUTO_FREE char *lead = xasprintf("Step %td:", step - finding->steps.items + 1);
        write_option(step, lead, "After this step,", STYLE_PLAIN, terminal);
    }
    for (size_t i = 0; i < MIN(finding->alternatives.count, MOST_ALTERNATIVES); i++)
        write_option(&finding->alternatives.items[i], "Or:", "With that,", STYLE_DIM, terminal);
}

static void write_body(const struct finding *finding, const struct terminal *terminal)
{
    if (finding->source && terminal->is_markdown) {
        terminal_listing(terminal, STYLE_DIM, INDENT,
                         finding->source + strspn(finding->source, " \t"));
    } else if (finding->source) {
        const char *code = finding->source + strspn(finding->source, " \t");
        AUTO_FREE char *line = xasprintf(INDENT "%u | %s", finding->line, code);
        terminal_write_cut(terminal, STYLE_DIM, line, terminal->width, false);
        terminal_newline(terminal);
    }
    vec_foreach (sentence, &finding->evidence)
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "%s", *sentence);
    write_other_places(finding, terminal);
    write_fix(finding, terminal);
}

// A fix with no estimate is no part of the figure, and may gain more on top of it.
static void write_joint_gain(const struct advice *advice, const struct terminal *terminal)
{
    size_t estimated = 0;
    vec_foreach (finding, &advice->findings)
        estimated += finding->basis != BASIS_NONE;
    if (estimated < 2 || advice->speedup <= 1)
        return;
    terminal_newline(terminal);
    AUTO(strbuf_deinit) struct strbuf gain = { 0 };
    findings_describe_gain(advice->is_bound ? BASIS_BOUND : BASIS_MODELLED, advice->speedup, &gain);
    terminal_paragraph(terminal, STYLE_PLAIN, "", "With the %zu fixes%s together, %s.", estimated,
                       estimated < advice->findings.count ? " that have an estimate" : "",
                       strbuf_text(&gain));
}

void findings_write_text(const struct advice *advice, size_t limit, bool names_processes,
                         const struct terminal *terminal)
{
    size_t count = shown_count(advice, limit);
    write_joint_gain(advice, terminal);
    for (size_t i = 0; i < count; i++) {
        terminal_newline(terminal);
        write_heading(&advice->findings.items[i], i + 1, names_processes, terminal);
        write_body(&advice->findings.items[i], terminal);
    }
    if (!count || count < advice->findings.count)
        terminal_newline(terminal);
    if (!count) {
        terminal_paragraph(terminal, STYLE_PLAIN, "", "No findings.");
    } else if (count < advice->findings.count) {
        terminal_paragraph(terminal, STYLE_DIM, "", "%zu more; payoff advise shows all.",
                           advice->findings.count - count);
    }
}

static json_t *json_of_place(const struct finding_place *place)
{
    return json_pack("{so so so}", "function", json_of_text(place->function), "file",
                     json_of_text(place->file), "line", json_of_line(place->line));
}

static json_t *json_of_places(const struct finding *finding)
{
    json_t *list = json_array();
    vec_foreach (place, &finding->places) {
        json_t *object = json_of_place(place);
        json_object_set_new(object, "cause", json_of_text(place->cause));
        json_object_set_new(object, "share", json_of_real(place->share));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *json_of_options(const struct finding_options *options)
{
    json_t *list = json_array();
    vec_foreach (option, options)
        json_array_append_new(list, json_pack("{so so so so}", "cause", json_of_text(option->cause),
                                              "advice", json_of_text(option->advice), "speedup",
                                              json_of_real(option->speedup), "basis",
                                              json_of_text(basis_name(option->basis))));
    return list;
}

static json_t *json_of_finding(const struct finding *finding)
{
    json_t *object = json_object();
    json_object_set_new(object, "cause", json_of_text(finding->cause));
    json_object_set_new(object, "process", json_of_text(finding->process));
    json_object_set_new(object, "module", json_of_text(finding->module));
    json_object_set_new(object, "function", json_of_text(finding->function));
    json_object_set_new(object, "file", json_of_text(finding->file));
    json_object_set_new(object, "line", json_of_line(finding->line));
    json_object_set_new(object, "source", json_of_text(finding->source));
    json_object_set_new(object, "share", json_of_real(finding->share));
    json_object_set_new(object, "speedup",
                        finding->basis ? json_of_real(finding->speedup) : json_null());
    json_object_set_new(object, "speedup_range",
                        finding->basis ? json_pack("[oo]", json_of_real(finding->least_speedup),
                                                   json_of_real(finding->most_speedup))
                                       : json_null());
    json_object_set_new(object, "basis", json_of_text(basis_name(finding->basis)));
    json_object_set_new(object, "evidence", json_of_strings(&finding->evidence));
    json_object_set_new(object, "advice", json_of_text(finding->advice));
    json_object_set_new(object, "places", json_of_places(finding));
    json_object_set_new(object, "fix_at",
                        finding->fix_at.function ? json_of_place(&finding->fix_at) : json_null());
    json_object_set_new(object, "steps", json_of_options(&finding->steps));
    json_object_set_new(object, "alternatives", json_of_options(&finding->alternatives));
    return object;
}

json_t *json_of_findings(const struct advice *advice, size_t limit)
{
    json_t *list = json_array();
    for (size_t i = 0; i < shown_count(advice, limit); i++)
        json_array_append_new(list, json_of_finding(&advice->findings.items[i]));
    return list;
}

void findings_tabulate(const struct advice *advice, size_t limit, struct table *table)
{
    static const char *const titles[] = { "cause", "process", "module",  "function", "file",
                                          "line",  "share",   "speedup", "basis",    "advice" };
    array_foreach (title, titles)
        table_add_column(table, (struct column){ .name = *title });
    for (size_t i = 0; i < shown_count(advice, limit); i++) {
        const struct finding *finding = &advice->findings.items[i];
        const struct value none = { 0 };
        const struct value values[ARRAY_SIZE(titles)] = {
            value_text(finding->cause),
            value_text(finding->process),
            value_text(finding->module),
            value_text(finding->function),
            value_text(finding->file),
            finding->line ? value_integer(finding->line) : none,
            value_real(finding->share),
            finding->basis ? value_real(finding->speedup) : none,
            value_text(basis_name(finding->basis)),
            value_text(finding->advice),
        };
        memcpy(table_add_row(table), values, sizeof values);
    }
}
