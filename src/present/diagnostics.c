#include "present/diagnostics.h"

#include "base/text.h"
#include "present/escape.h"
#include "present/findings.h"

#define LEAST_SHARE 0.005 // of a related place

void diagnostic_summarize(const struct finding *finding, struct strbuf *text)
{
    strbuf_printf(text, "%s in %s: %.0f%% of the time (measured); ", finding->cause,
                  finding->function, 100 * finding->share);
    findings_describe_gain(finding->basis, finding->speedup, text);
    strbuf_printf(text, ". %s", finding->advice);
}

void diagnostic_visit_related(const struct finding *finding, related_visitor *visit, void *context)
{
    for (size_t i = 1; i < finding->places.count; i++) {
        const struct finding_place *place = &finding->places.items[i];
        AUTO_FREE char *text = xasprintf("also in %s: %.0f%% of the time (measured)",
                                         place->function, 100 * place->share);
        if (place->file && place->share >= LEAST_SHARE)
            visit(context, place, text);
    }
    if (finding->fix_at.file)
        visit(context, &finding->fix_at, "the change goes here");
}

// The compiler may have known the folder by a link, as the shell does.
const char *diagnostic_path(const char *path)
{
    char *folders[] = { get_current_dir_name(), getcwd(NULL, 0) };
    const char *rest = path;
    array_foreach (folder, folders) {
        if (*folder && text_starts_with(path, *folder) && path[strlen(*folder)] == '/')
            rest = path + strlen(*folder) + 1;
        free(*folder);
    }
    return rest;
}

static void write_line(FILE *stream, const char *file, uint32_t line, const char *kind,
                       const char *text)
{
    AUTO(strbuf_deinit) struct strbuf escaped = { 0 };
    escape_for_terminal(&escaped, diagnostic_path(file));
    if (line)
        strbuf_printf(&escaped, ":%u", line);
    strbuf_printf(&escaped, ": %s: ", kind);
    escape_for_terminal(&escaped, text);
    fprintf(stream, "%s\n", strbuf_text(&escaped));
}

static void write_related(void *stream, const struct finding_place *place, const char *text)
{
    write_line(stream, place->file, place->line, "note", text);
}

// Without line information, the module stands where a linker would put it.
static void write_finding(const struct finding *finding, FILE *stream)
{
    const char *file = finding->file ?: finding->module ?: "payoff";
    uint32_t line = finding->file ? finding->line : 0;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    diagnostic_summarize(finding, &text);
    write_line(stream, file, line, "warning", strbuf_text(&text));
    text.count = 0;
    vec_foreach (sentence, &finding->evidence)
        strbuf_join(&text, " ", *sentence);
    if (text.count)
        write_line(stream, file, line, "note", strbuf_text(&text));
    diagnostic_visit_related(finding, write_related, stream);
}

void diagnostics_write_gcc(const struct advice *advice, size_t limit, FILE *stream)
{
    for (size_t i = 0; i < MIN(limit ?: SIZE_MAX, advice->findings.count); i++)
        write_finding(&advice->findings.items[i], stream);
}
