#include "analyze/function_name.h"

#include <ctype.h>

#include "base/suggest.h"
#include "base/text.h"

#define MOST_RIVALS 8

// From the closest likeness to none.
enum likeness {
    SAME_NAME,
    SAME_BUT_PARAMETERS,
    SAME_BUT_ARGUMENTS,
    SAME_END,
    UNLIKE,
};

struct search {
    const char *given;
    char *plain; // without parameters
    enum likeness best;
    struct strset matches; // of the best likeness
    const char *first_match;
};

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || (unsigned char)letter >= 0x80;
}

// The < of an operator opens none, and neither does that of Rust's <T as Trait>::f.
static bool opens_arguments(const char *name, const char *at)
{
    size_t length = strlen("operator");
    if (*at != '<' || at == name || !is_word_letter(at[-1]))
        return false;
    return (size_t)(at - name) < length || !text_starts_with(at - length, "operator");
}

// What follows the > that closes the < at `at`, or NULL.
static const char *after_arguments(const char *at)
{
    for (int depth = 0; *at; at++) {
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (!depth)
            return at + 1;
    }
    return NULL;
}

void function_name_abridge(const char *name, const char *stand_in, struct strbuf *result)
{
    for (const char *at = name; *at;) {
        if (!opens_arguments(name, at)) {
            strbuf_putc(result, *at++);
            continue;
        }
        const char *after = after_arguments(at);
        strbuf_puts(result, after ? stand_in : at);
        at = after ?: "";
    }
}

// The caller frees it.
static char *without_parameters(const char *given)
{
    AUTO_FREE char *copy = xstrdup(given);
    char *name = text_trim(copy);
    char *at = strrchr(name, ')');
    if (!at || strchr(at, ':'))
        return xstrdup(name);
    for (int depth = 1; depth && at > name;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    if (at > name && !text_ends_with(name, "operator()"))
        *at = '\0';
    return xstrdup(text_trim(name));
}

static bool ends_with_scope(const char *name, const char *end)
{
    return end[0] && text_ends_with(name, end) && strlen(name) > strlen(end) &&
           name[strlen(name) - strlen(end) - 1] == ':';
}

static enum likeness likeness_of(const struct search *search, const char *name)
{
    if (text_equal(name, search->given))
        return SAME_NAME;
    if (text_equal(name, search->plain))
        return SAME_BUT_PARAMETERS;
    AUTO(strbuf_deinit) struct strbuf abridged = { 0 };
    function_name_abridge(name, "", &abridged);
    const char *bare = strbuf_text(&abridged);
    if (text_equal(bare, search->plain))
        return SAME_BUT_ARGUMENTS;
    bool has_end = ends_with_scope(name, search->plain) || ends_with_scope(bare, search->plain);
    return has_end ? SAME_END : UNLIKE;
}

// With `joins`, a name that is as like as the best so far becomes its rival.
static void consider(struct search *search, const char *name, bool joins)
{
    enum likeness likeness = likeness_of(search, name);
    if (likeness < search->best) {
        strset_deinit(&search->matches);
        search->best = likeness;
        search->first_match = name;
    } else if (likeness > search->best || likeness == UNLIKE || !joins) {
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
    return error_suggest(error_usage("no sample of this run is in a function '%s'", given), given,
                         &names);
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
    AUTO(search_deinit) struct search search = { given, without_parameters(given), .best = UNLIKE };
    run_foreach (function, &run->functions)
        consider(&search, function->name, true);
    enum likeness best_compiled = search.best;
    run_foreach (call, &run->inlines)
        consider(&search, call->name, search.best < best_compiled);
    if (search.matches.strings.count != 1)
        return search.best == UNLIKE ? not_found(run, given) : ambiguous(&search);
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
