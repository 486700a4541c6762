#include "cli/page_content.h"

#include "analyze/diff/align.h"
#include "analyze/diff/scatter.h"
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
    { "advise", advise_document, 0 }, { "threads", threads_document, 20 },
    { "data", data_document, 500 },   { "roofline", roofline_document, 0 },
    { "why", why_document, 100 },
};

static const struct section loops_section = { "loops", loops_document, 100 };
static const struct section report_section = { "report", report_document, 12 };

struct document {
    const struct strset *notes;
    struct query query;
    const struct section *section; // or else it is a comparison
    const struct run *before;
    const struct hiding *hiding;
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

static struct error *add_section(const char *name, const struct section *section,
                                 struct document document, FILE *page)
{
    document.section = section;
    AUTO_PTR(error_destroy)
    struct error *failure = page_add_document(name, write_document, &document, page);
    return failure ? page_add_document(name, write_failure, failure, page) : NULL;
}

// The run that the page compares with, if it has one.
struct baseline {
    struct run *run;
    struct strset notes; // of both sides
};

static void baseline_deinit(struct baseline *baseline)
{
    if (baseline->run)
        run_destroy(baseline->run);
    strset_deinit(&baseline->notes);
}

static struct error *add_baseline(const struct page_request *request, const struct document *after,
                                  struct baseline *baseline, FILE *page)
{
    const struct run *run = after->query.run;
    TRY(load_side(request->baseline, &baseline->notes, &baseline->run));
    notes_add_side(&baseline->notes,
                   request->operands->count ? request->operands->items[0]
                                            : run->parts.items[1].path,
                   after->notes);
    align_runs(baseline->run, run);
    return page_add_breakdown("baseline", baseline->run, page);
}

static struct error *add_comparison(const char *prefix, const struct baseline *baseline,
                                    struct query after, FILE *page)
{
    static const struct {
        const char *name;
        const char *keys;
    } levels[] = {
        { "module", "module" },
        { "function", "full_name" },
        { "loop", "loop,full_name" },
        { "line", "line" },
    };
    struct document document = { &baseline->notes, after, .before = baseline->run };
    array_foreach (level, levels) {
        AUTO_FREE char *name = xasprintf("%sdiff-%s", prefix, level->name);
        document.query.view = (struct view){ .by = level->keys, .limit = MOST_COMPARED_ROWS };
        TRY(page_add_document(name, write_document, &document, page));
    }
    AUTO_FREE char *name = xasprintf("%sbaseline", prefix);
    return page_add_walks(name, baseline->run, page);
}

// The documents that group costs by code. The page has them twice: for all code, and after hiding.
static struct error *add_groupings(const char *prefix, struct document document,
                                   const struct baseline *baseline, FILE *page)
{
    AUTO_FREE char *report = xasprintf("%sreport", prefix);
    AUTO_FREE char *profile = xasprintf("%sprofile", prefix);
    if (baseline->run) {
        TRY(error_wrap(add_comparison(prefix, baseline, document.query, page),
                       "comparing with the baseline"));
    }
    TRY(add_section(report, &report_section, document, page));
    return page_add_walks(profile, document.query.run, page);
}

// This spoils the runs for any other document.
static struct error *add_hidden(const struct page_request *request, struct run *run,
                                struct document document, struct baseline *baseline, FILE *page)
{
    struct hiding hiding = request->hiding;
    hiding.keeps_only_own |= !hiding.globs.count;
    AUTO(strset_deinit) struct strset notes = { 0 };
    AUTO(strset_deinit) struct strset of_baseline = { 0 }; // a glob need match only the newer run
    hiding_apply(&hiding, run, &notes);
    if (baseline->run)
        hiding_apply(&hiding, baseline->run, &of_baseline);
    document.notes = &notes;
    return add_groupings("hidden-", document, baseline, page);
}

static struct error *write_summary(const void *context, FILE *stream)
{
    const struct document *summary = context;
    const struct run *run = summary->query.run;
    struct overview overview = overview_of(run);
    int64_t started = overview.first->started;
    json_begin_document(summary->notes, stream);
    json_add_member("run", json_of_overview(&overview), stream);
    json_add_member("processor", json_of_text(overview.first->processor), stream);
    json_add_member("repeats", json_integer((json_int_t)count_repeats(run)), stream);
    json_add_member("is_measured",
                    json_boolean(run->ceilings.count > 1 || run->insn_costs.count > 1 ||
                                 overview.first->snapshots),
                    stream);
    json_add_member("hiding",
                    json_pack("{sb so}", "own", summary->hiding->keeps_only_own, "globs",
                              json_of_strings(&summary->hiding->globs)),
                    stream);
    json_add_member("kernel", json_of_text(overview.first->kernel), stream);
    json_add_member("version", json_of_text(overview.first->version), stream);
    json_add_member(
        "started", started == RUN_UNKNOWN ? json_null() : json_integer(started / (int64_t)NS_PER_S),
        stream);
    json_end_document(stream);
    return NULL;
}

struct job {
    const struct page_request *request;
    struct document document;
    const struct baseline *baseline;
};

static struct error *add_own_section(const void *context, FILE *page)
{
    const struct document *document = context;
    return add_section(document->section->name, document->section, *document, page);
}

static struct error *add_profile(const void *run, FILE *page)
{
    return page_add_breakdown("profile", run, page);
}

static struct error *add_timeline(const void *run, FILE *page)
{
    return page_add_timeline(run, page);
}

static struct error *add_listings(const void *context, FILE *page)
{
    const struct job *job = context;
    return page_add_listings(&job->document.query, &job->request->source_map, page);
}

static struct error *add_whole_groupings(const void *context, FILE *page)
{
    const struct job *job = context;
    return add_groupings("", job->document, job->baseline, page);
}

// The slowest come first, so that the threads end together.
static struct error *add_parts(const struct page_request *request, const struct document *document,
                               const struct baseline *baseline, FILE *page)
{
    struct job job = { request, *document, baseline };
    struct document documents[ARRAY_SIZE(sections)];
    AUTO_VEC VEC(struct page_part) parts = { 0 };
    vec_push(&parts, (struct page_part){ add_listings, &job });
    vec_push(&parts, (struct page_part){ add_profile, document->query.run });
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        documents[i] = *document;
        documents[i].section = &sections[i];
        vec_push(&parts, (struct page_part){ add_own_section, &documents[i] });
    }
    vec_push(&parts, (struct page_part){ add_timeline, document->query.run });
    vec_push(&parts, (struct page_part){ add_whole_groupings, &job });
    return page_add_parts(parts.items, parts.count, page);
}

struct error *page_write(const struct page_request *request, struct run *run,
                         const struct strset *notes, FILE *page)
{
    AUTO(settings_deinit) struct settings settings = { 0 };
    TRY(settings_load_built_in(&settings));
    struct document document = { notes, .query = { .run = run, .settings = &settings },
                                 .hiding = &request->hiding };
    AUTO(baseline_deinit) struct baseline baseline = { 0 };
    page_begin(page);
    if (request->baseline)
        TRY(error_wrap(add_baseline(request, &document, &baseline, page),
                       "comparing with the baseline"));
    TRY(page_add_document("summary", write_summary, &document, page));
    TRY(add_section("loops", &loops_section, document, page)); // alone: it may time instructions
    TRY(page_add_machine(run, page));
    TRY(add_parts(request, &document, &baseline, page));
    TRY(add_hidden(request, run, document, &baseline, page));
    page_end(page);
    return NULL;
}
