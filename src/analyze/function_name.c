#include "analyze/function_name.h"

#include "base/short_name.h"
#include "base/suggest.h"
#include "base/text.h"

#define MOST_RIVALS 8
#define MOST_ALIASES 20
#define LEAST_FOLDED_SHARE 0.01

struct search {
    const char *given;
    char *plain; // without parameters
    enum name_likeness best;
    struct strset matches; // of the best likeness
    const char *first_match;
};

// The function `name` is known also as `alias`. With `joins`, a name that is as like as the best so
// far becomes its rival.
static void consider(struct search *search, const char *alias, const char *name, bool joins)
{
    enum name_likeness likeness = name_likeness(alias, search->given, search->plain);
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

static void list_aliases(const struct run_function *function, struct strbuf *text,
                         struct string_vec *aliases)
{
    strbuf_puts(text, function->aliases);
    text_split_lines(text, aliases);
}

static void consider_aliases(struct search *search, const struct run_function *function)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    AUTO_VEC struct string_vec aliases = { 0 };
    list_aliases(function, &text, &aliases);
    vec_foreach (alias, &aliases)
        consider(search, *alias, function->full_name, true);
}

static bool is_same_but_spaces(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " ");
        b += strspn(b, " ");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

// Parameters that are those of no namesake choose none of them, and so mean all.
static const char *choose_namesake(const struct run *run, const char *name, const char *given)
{
    const char *parameters = name_find_parameters(given);
    run_foreach (function, &run->functions) {
        if (parameters && function->name == name &&
            is_same_but_spaces(function->full_name + strlen(name), parameters))
            return function->full_name;
    }
    return name;
}

struct error *function_name_resolve(const struct run *run, const char *given, const char **name)
{
    AUTO(search_deinit)
    struct search search = { given, name_without_parameters(given), .best = NAME_UNLIKE };
    run_foreach (function, &run->functions) {
        bool is_exact = text_equal(function->full_name, given);
        const char *known_as = is_exact ? function->full_name : function->name;
        consider(&search, known_as, known_as, true);
        if (function->aliases)
            consider_aliases(&search, function);
    }
    enum name_likeness best_compiled = search.best;
    run_foreach (call, &run->inlines)
        consider(&search, call->name, call->name, search.best < best_compiled);
    if (search.matches.strings.count != 1)
        return search.best == NAME_UNLIKE ? not_found(run, given) : ambiguous(&search);
    *name = choose_namesake(run, search.first_match, given);
    return NULL;
}

bool function_is_named(const struct run_function *function, const char *name)
{
    return text_equal(function->name, name) || text_equal(function->full_name, name);
}

bool function_name_is_compiled(const struct run *run, const char *name)
{
    run_foreach (function, &run->functions) {
        if (function_is_named(function, name))
            return true;
    }
    return false;
}

static void warn_of_folding(const struct run_function *function, struct strset *notes)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    AUTO_VEC struct string_vec names = { 0 };
    vec_push(&names, function->name);
    list_aliases(function, &text, &names);
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    text_add_list(&list, &names, MOST_ALIASES);
    strset_printf(notes,
                  "%s share one copy of their code, so its cost and its lines may be those of any "
                  "of them. Their callers tell which.",
                  strbuf_text(&list));
}

void function_name_add_warnings(const struct run *run, struct strset *notes)
{
    if (!run->has_full_names)
        return;
    AUTO_FREE double *costs = new_array(double, run->functions.count);
    double whole = 0;
    run_foreach (total, &run->totals) {
        uint32_t stack = run->contexts.items[total->context].stack;
        double cost = total->metric == 1 ? (double)total->amount : 0;
        costs[run_stack_frame(run, stack)->function] += cost;
        whole += cost;
    }
    run_foreach (function, &run->functions) {
        if (function->aliases &&
            costs[run_id(&run->functions, function)] > LEAST_FOLDED_SHARE * whole)
            warn_of_folding(function, notes);
    }
}
