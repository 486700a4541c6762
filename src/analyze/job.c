#include "analyze/job.h"

#include "base/strbuf.h"
#include "run/fold.h"

#define MOST_RANGES 20

// Keeps the paths that load by themselves. Returns whether all of those are ranks.
static bool sift(const struct string_vec *paths, struct string_vec *sound, struct strset *problems)
{
    vec_foreach (path, paths) {
        AUTO_PTR(run_destroy) struct run *run = NULL;
        AUTO_PTR(error_destroy)
        struct error *error = run_load(&(struct string_vec){ .items = path, .count = 1 }, &run);
        if (error)
            strset_printf(problems, "A rank was left out: %s.", error->message);
        else if (run->recordings.items[1].ranks)
            vec_push(sound, *path);
        else
            return false;
    }
    return sound->count;
}

// Appends the numbers below `ranks` that are not in `present`, which is sorted, as "2, 5-7".
static void list_missing(const struct u32_vec *present, uint32_t ranks, struct strbuf *text)
{
    uint32_t next = 0;
    unsigned ranges = 0;
    for (size_t i = 0; i <= present->count; i++) {
        uint32_t end = i < present->count ? present->items[i] : ranks;
        if (end > next && ranges++ < MOST_RANGES) {
            strbuf_printf(text, "%s%u", text->count ? ", " : "", next);
            if (end - 1 > next)
                strbuf_printf(text, "-%u", end - 1);
        }
        next = end + 1;
    }
    if (ranges > MOST_RANGES)
        strbuf_puts(text, " and more");
}

static void check_ranks(const struct run *run, struct strset *notes)
{
    uint32_t ranks = run->recordings.items[1].ranks;
    AUTO_VEC struct u32_vec present = { 0 };
    run_foreach (recording, &run->recordings) {
        if (!recording->ranks)
            return;
        if (recording->ranks != ranks) {
            strset_printf(notes,
                          "These files are not all from one job, and have been added up. Give "
                          "each job an empty folder of its own.");
            return;
        }
        if (recording->rank >= 0 && recording->rank < ranks)
            vec_push(&present, (uint32_t)recording->rank);
    }
    vec_sort(&present, compare_u32);
    AUTO(strbuf_deinit) struct strbuf missing = { 0 };
    list_missing(&present, ranks, &missing);
    if (missing.count)
        strset_printf(
            notes, "Of the job's %u ranks, these are missing: %s. The figures are of the others.",
            ranks, strbuf_text(&missing));
}

struct error *job_load(const struct string_vec *paths, struct strset *notes, struct run **result)
{
    AUTO_PTR(error_destroy) struct error *error = run_load(paths, result);
    if (error) {
        AUTO_VEC struct string_vec sound = { 0 };
        AUTO(strset_deinit) struct strset problems = { 0 };
        if (!sift(paths, &sound, &problems))
            return take(&error);
        TRY(run_load(&sound, result));
        vec_foreach (problem, &problems.strings)
            strset_add(notes, *problem, NULL);
    }
    check_ranks(*result, notes);
    return NULL;
}

struct error *job_load_folded(const struct string_vec *paths, struct strset *notes,
                              struct run **result)
{
    if (paths->count != 1)
        return job_load(paths, notes, result);
    TRY(run_load_folded(paths->items[0], result));
    check_ranks(*result, notes);
    return NULL;
}

void job_sift(struct string_vec *paths, struct strset *notes)
{
    AUTO_PTR(run_destroy) struct run *run = NULL;
    if (paths->count < 2 || !succeeded(job_load(paths, notes, &run)))
        return;
    size_t kept = 0;
    vec_foreach (path, paths) {
        if (kept + 1 < run->parts.count && strcmp(*path, run->parts.items[kept + 1].path) == 0)
            paths->items[kept++] = *path;
    }
    paths->count = kept;
}
