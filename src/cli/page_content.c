#include "cli/page_content.h"

#include "base/clock.h"
#include "present/json.h"
#include "present/page/page.h"
#include "present/page/run_documents.h"

#define MOST_OPTIONS 4

struct printout {
    const char *name; // of the document
    const struct command *command;
    const char *options[MOST_OPTIONS];
};

static const struct printout of_one_run[] = {
    { "advise", &advise_command, { 0 } },
    { "report", &report_command, { "--limit=12" } },
    { "threads", &threads_command, { "--limit=20" } },
    { "data", &data_command, { "--limit=500" } },
    { "roofline", &roofline_command, { 0 } },
    { "loops", &loops_command, { "--pipeline", "--limit=100" } },
};

static const struct printout of_two_runs[] = {
    { "diff-module", &diff_command, { "--by=module", "--limit=2000" } },
    { "diff-function", &diff_command, { "--by=function", "--limit=2000" } },
    { "diff-loop", &diff_command, { "--by=loop", "--limit=2000" } },
    { "diff-line", &diff_command, { "--by=line", "--limit=2000" } },
};

struct printing {
    const struct printout *printout;
    const struct string_vec *operands;
};

static struct error *write_printout(const void *context, FILE *stream)
{
    const struct printing *printing = context;
    AUTO_VEC struct string_vec words = { 0 };
    for (const char *const *option = printing->printout->options; *option; option++)
        vec_push(&words, *option);
    vec_push(&words, "--json");
    vec_push(&words, "--");
    vec_foreach (operand, printing->operands)
        vec_push(&words, *operand);
    vec_push(&words, NULL);

    struct invocation call = { printing->printout->command, .arguments = (char **)words.items };
    FILE *real_output = stdout;
    stdout = stream; // which glibc allows
    struct error *error = call.command->run(&call);
    stdout = real_output;
    vec_deinit(&call.operands);
    return error;
}

static struct error *write_failure(const void *context, FILE *stream)
{
    const struct error *failure = context;
    json_begin_document(&(struct strset){ 0 }, stream);
    json_add_member("failure", json_of_text(failure->message), stream);
    json_end_document(stream);
    return NULL;
}

static struct error *add_printouts(const struct run *run, FILE *page)
{
    AUTO_VEC struct string_vec paths = { 0 };
    run_foreach (part, &run->parts)
        vec_push(&paths, part->path);
    array_foreach (printout, of_one_run) {
        struct printing printing = { printout, &paths };
        AUTO_PTR(error_destroy)
        struct error *failure = page_add_document(printout->name, write_printout, &printing, page);
        if (failure)
            TRY(page_add_document(printout->name, write_failure, failure, page));
    }
    return NULL;
}

static struct error *add_comparison(const struct page_request *request, const struct run *run,
                                    FILE *page)
{
    const char *after =
        request->operands->count ? request->operands->items[0] : run->parts.items[1].path;
    const char *sides[] = { request->baseline, after };
    array_foreach (printout, of_two_runs) {
        struct printing printing = { printout, &(struct string_vec){ sides, .count = 2 } };
        TRY(page_add_document(printout->name, write_printout, &printing, page));
    }
    AUTO(strset_deinit) struct strset notes = { 0 }; // the comparisons have them already
    AUTO_PTR(run_destroy) struct run *before = NULL;
    TRY(load_runs(&(struct string_vec){ sides, .count = 1 }, &notes, &before));
    return page_add_breakdown("baseline", before, page);
}

struct summary {
    const struct run *run;
    const struct strset *notes;
};

static struct error *write_summary(const void *context, FILE *stream)
{
    const struct summary *summary = context;
    struct overview overview = overview_of(summary->run);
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
    TRY(settings_load(&settings));
    page_begin(page);
    if (request->baseline)
        TRY(error_wrap(add_comparison(request, run, page), "comparing with the baseline"));
    TRY(page_add_document("summary", write_summary, &(struct summary){ run, notes }, page));
    TRY(add_printouts(run, page));
    TRY(page_add_machine(run, page));
    TRY(page_add_timeline(run, page));
    TRY(page_add_breakdown("profile", run, page));
    TRY(page_add_listings(&(struct query){ .run = run, .settings = &settings },
                          &request->source_map, page));
    page_end(page);
    return NULL;
}
