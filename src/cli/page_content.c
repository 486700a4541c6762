#include "cli/page_content.h"

#include "analyze/diff/align.h"
#include "base/clock.h"
#include "cli/documents.h"
#include "present/json.h"
#include "present/page/page.h"
#include "present/page/run_documents.h"

#define MOST_COMPARED_ROWS 2000

static const struct section {
    const char *name;
    run_document *write;
    unsigned limit;
} sections[] = {
    { "advise", advise_document, 0 },     { "report", report_document, 12 },
    { "threads", threads_document, 20 },  { "data", data_document, 500 },
    { "roofline", roofline_document, 0 }, { "loops", loops_document, 100 },
    { "why", why_document, 100 },
};

struct document {
    const struct strset *notes;
    struct query query;
    const struct section *section; // or else it is a comparison
    const struct run *before;
};

static struct error *write_document(const void *context, FILE *stream)
{
    const struct document *document = context;
    AUTO(output_deinit) struct output output = { .is_json = true, .terminal.stream = stream };
    vec_foreach (note, &document->notes->strings)
        strset_add(&output.notes, *note, NULL);
    if (document->section)
        return document->section->write(document->query.run, document->section->limit, &output);
    return diff_document(document->before, &document->query, &output);
}

static struct error *write_failure(const void *context, FILE *stream)
{
    const struct error *failure = context;
    json_begin_document(&(struct strset){ 0 }, stream);
    json_add_member("failure", json_of_text(failure->message), stream);
    json_end_document(stream);
    return NULL;
}

static struct error *add_sections(struct document document, FILE *page)
{
    array_foreach (section, sections) {
        document.section = section;
        AUTO_PTR(error_destroy)
        struct error *failure = page_add_document(section->name, write_document, &document, page);
        if (failure)
            TRY(page_add_document(section->name, write_failure, failure, page));
    }
    return NULL;
}

static struct error *add_comparison(const struct page_request *request,
                                    const struct document *after, FILE *page)
{
    static const char *const keys[] = { "module", "function", "loop", "line" };
    AUTO(strset_deinit) struct strset notes = { 0 };
    AUTO_PTR(run_destroy) struct run *before = NULL;
    TRY(load_side(request->baseline, &notes, &before));
    notes_add_side(&notes,
                   request->operands->count ? request->operands->items[0]
                                            : after->query.run->parts.items[1].path,
                   after->notes);
    TRY(page_add_breakdown("baseline", before, page));
    align_runs(before, after->query.run);
    struct document document = { &notes, after->query, .before = before };
    array_foreach (key, keys) {
        AUTO_FREE char *name = xasprintf("diff-%s", *key);
        document.query.view = (struct view){ .by = *key, .limit = MOST_COMPARED_ROWS };
        TRY(page_add_document(name, write_document, &document, page));
    }
    return NULL;
}

static struct error *write_summary(const void *context, FILE *stream)
{
    const struct document *summary = context;
    struct overview overview = overview_of(summary->query.run);
    int64_t started = overview.first->started;
    json_begin_document(summary->notes, stream);
    json_add_member("run", json_of_overview(&overview), stream);
    json_add_member("processor", json_of_text(overview.first->processor), stream);
    json_add_member("kernel", json_of_text(overview.first->kernel), stream);
    json_add_member("version", json_of_text(overview.first->version), stream);
    json_add_member(
        "started", started == RUN_UNKNOWN ? json_null() : json_integer(started / (int64_t)NS_PER_S),
        stream);
    json_end_document(stream);
    return NULL;
}

struct error *page_write(const struct page_request *request, const struct run *run,
                         const struct strset *notes, FILE *page)
{
    AUTO(settings_deinit) struct settings settings = { 0 };
    TRY(settings_load_built_in(&settings));
    struct document document = { notes, .query = { .run = run, .settings = &settings } };
    page_begin(page);
    if (request->baseline)
        TRY(error_wrap(add_comparison(request, &document, page), "comparing with the baseline"));
    TRY(page_add_document("summary", write_summary, &document, page));
    TRY(add_sections(document, page));
    TRY(page_add_machine(run, page));
    TRY(page_add_timeline(run, page));
    TRY(page_add_breakdown("profile", run, page));
    TRY(page_add_listings(&document.query, &request->source_map, page));
    page_end(page);
    return NULL;
}
