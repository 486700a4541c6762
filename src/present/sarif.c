#include "present/diagnostics.h"

#include <ctype.h>

#include "base/text.h"
#include "present/json.h"

#define SCHEMA \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_ID "%SRCROOT%"

// In a message, {0} would be a placeholder and [a](b) a link.
static json_t *message_of(const char *text)
{
    AUTO(strbuf_deinit) struct strbuf plain = { 0 };
    for (; *text; text++) {
        strbuf_putc(&plain, *text);
        if (*text == '{' || *text == '}')
            strbuf_putc(&plain, *text);
        else if (*text == ']' && text[1] == '(')
            strbuf_putc(&plain, ' ');
    }
    return json_pack("{so}", "text", json_of_text(strbuf_text(&plain)));
}

static json_t *uri_of(const char *path)
{
    AUTO(strbuf_deinit) struct strbuf uri = { 0 };
    strbuf_puts(&uri, path[0] == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        bool is_plain = *at < 0x80 && (isalnum(*at) || strchr("/-._~", *at));
        strbuf_printf(&uri, is_plain ? "%c" : "%%%02X", *at);
    }
    return json_string(strbuf_text(&uri));
}

static json_t *location_of(const char *file, uint32_t line, const char *function)
{
    const char *path = diagnostic_path(file);
    json_t *artifact =
        json_pack("{so ss*}", "uri", uri_of(path), "uriBaseId", path[0] == '/' ? NULL : ROOT_ID);
    json_t *region = line ? json_pack("{sI}", "startLine", (json_int_t)line) : NULL;
    json_t *logical =
        function ? json_pack("[{so ss}]", "name", json_of_text(function), "kind", "function")
                 : NULL;
    return json_pack("{s{so so*} so*}", "physicalLocation", "artifactLocation", artifact, "region",
                     region, "logicalLocations", logical);
}

static void add_related(void *list, const struct finding_place *place, const char *text)
{
    json_t *location = location_of(place->file, place->line, place->function);
    json_object_set_new(location, "id", json_integer((json_int_t)json_array_size(list)));
    json_object_set_new(location, "message", message_of(text));
    json_array_append_new(list, location);
}

static json_t *result_of(const struct finding *finding)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    diagnostic_summarize(finding, &text);
    vec_foreach (sentence, &finding->evidence)
        strbuf_join(&text, "\n", *sentence);
    json_t *related = json_array();
    diagnostic_visit_related(finding, add_related, related);
    json_t *location = location_of(finding->file ?: finding->module ?: "unknown",
                                   finding->file ? finding->line : 0, finding->function);
    json_t *figures = json_pack("{so so so}", "share", json_of_real(finding->share), "speedup",
                                finding->basis ? json_of_real(finding->speedup) : json_null(),
                                "basis", json_of_text(basis_name(finding->basis)));
    return json_pack("{so ss so s[o] so so}", "ruleId", json_of_text(finding->cause), "level",
                     "warning", "message", message_of(strbuf_text(&text)), "locations", location,
                     "relatedLocations", related, "properties", figures);
}

static json_t *rules_of(const struct strset *causes)
{
    json_t *rules = json_array();
    vec_foreach (cause, &causes->strings) {
        AUTO_FREE char *title = xasprintf("Time lost: %s", *cause);
        json_array_append_new(rules, json_pack("{so so}", "id", json_of_text(*cause),
                                               "shortDescription", message_of(title)));
    }
    return rules;
}

static json_t *invocation_of(const struct strset *notes)
{
    json_t *notifications = json_array();
    vec_foreach (note, &notes->strings)
        json_array_append_new(notifications,
                              json_pack("{ss so}", "level", "note", "message", message_of(*note)));
    return json_pack("{sb so}", "executionSuccessful", true, "toolExecutionNotifications",
                     notifications);
}

void diagnostics_write_sarif(const struct advice *advice, size_t limit, const struct strset *notes,
                             FILE *stream)
{
    AUTO(strset_deinit) struct strset causes = { 0 };
    json_t *results = json_array();
    for (size_t i = 0; i < MIN(limit ?: SIZE_MAX, advice->findings.count); i++) {
        strset_printf(&causes, "%s", advice->findings.items[i].cause);
        json_array_append_new(results, result_of(&advice->findings.items[i]));
    }
    json_t *driver = json_pack("{ss ss so}", "name", "payoff", "version", PAYOFF_VERSION, "rules",
                               rules_of(&causes));
    json_t *log = json_pack("{ss ss s[{s{so} s[o] so}]}", "$schema", SCHEMA, "version", "2.1.0",
                            "runs", "tool", "driver", driver, "invocations", invocation_of(notes),
                            "results", results);
    json_dumpf(log, stream, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(log);
}
