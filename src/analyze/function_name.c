#include "analyze/function_name.h"

#include "base/short_name.h"
#include "base/suggest.h"
#include "base/text.h"

#define MOST_RIVALS 8

struct search {
    const char *given;
    char *plain; // without parameters
    enum name_likeness best;
    struct strset matches; // of the best likeness
    const char *first_match;
};

// With `joins`, a name that is as like as the best so far becomes its rival.
static void consider(struct search *search, const char *name, bool joins)
{
    enum name_likeness likeness = name_likeness(name, search->given, search->plain);
    if (likeness < search->best) {
        strset_deinit(&search->matches);
        search->best = likeness;
        search->first_match = name;
    } else if (likeness > search->best || likeness == NAME_UNLIKE || !joins) {
        return;
    }
    strset_add(&search->matches, name, NULL);
}

static void search_deinit(struct search *search)
{
    free(search->plain);
    strset_deinit(&search->matches);
}

static struct error *not_found(const struct run *run, const char *given)
{
    AUTO_VEC struct string_vec names = { 0 };
    run_foreach (function, &run->functions)
        vec_push(&names, function->name);
    run_foreach (call, &run->inlines)
        vec_push(&names, call->name);
    bool was_run = run->metrics.count > 1;
    const char *lack =
        was_run ? "no sample of this run is in a function" : "the binary has no function";
    return error_suggest(error_usage("%s '%s'", lack, given), given, &names);
}

static struct error *ambiguous(const struct search *search)
{
    const struct string_vec *rivals = &search->matches.strings;
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    for (size_t i = 0; i < MIN(rivals->count, MOST_RIVALS); i++)
        strbuf_printf(&list, "\n    %s", rivals->items[i]);
    if (rivals->count > MOST_RIVALS)
        strbuf_printf(&list, "\n    and %zu more", rivals->count - MOST_RIVALS);
    return error_usage("'%s' could be any of %zu functions. Name one of them:%s", search->given,
                       rivals->count, strbuf_text(&list));
}

struct error *function_name_resolve(const struct run *run, const char *given, const char **name)
{
    AUTO(search_deinit)
    struct search search = { given, name_without_parameters(given), .best = NAME_UNLIKE };
    run_foreach (function, &run->functions)
        consider(&search, function->name, true);
    enum name_likeness best_compiled = search.best;
    run_foreach (call, &run->inlines)
        consider(&search, call->name, search.best < best_compiled);
    if (search.matches.strings.count != 1)
        return search.best == NAME_UNLIKE ? not_found(run, given) : ambiguous(&search);
    *name = search.first_match;
    return NULL;
}

bool function_name_is_compiled(const struct run *run, const char *name)
{
    run_foreach (function, &run->functions) {
        if (text_equal(function->name, name))
            return true;
    }
    return false;
}
