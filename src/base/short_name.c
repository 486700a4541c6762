#include "base/short_name.h"

#include <ctype.h>

#include "base/text.h"

bool name_is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || (unsigned char)letter >= 0x80;
}

// The < of an operator opens none, and neither does that of Rust's <T as Trait>::f.
static bool opens_arguments(const char *name, const char *at)
{
    size_t length = strlen("operator");
    if (*at != '<' || at == name || !name_is_word_letter(at[-1]))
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

void name_abridge(const char *name, const char *stand_in, struct strbuf *result)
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

static const char *after_parameters(const char *at)
{
    for (int depth = 0; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (!depth)
            return at + 1;
    }
    return NULL;
}

const char *name_skip_list(const char *name, const char *at)
{
    if (opens_arguments(name, at))
        return after_arguments(at);
    bool opens_parameters = *at == '(' && at > name && at[-1] != ' ' && at[-1] != ':';
    return opens_parameters ? after_parameters(at) : NULL;
}

const char *name_find_parameters(const char *name)
{
    const char *at = strrchr(name, ')');
    if (!at || strchr(at, ':'))
        return NULL;
    for (int depth = 1; depth && at > name;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    return at > name && !text_ends_with(name, "operator()") ? at : NULL;
}

char *name_without_parameters(const char *given)
{
    AUTO_FREE char *copy = xstrdup(given);
    char *name = text_trim(copy);
    const char *parameters = name_find_parameters(name);
    if (parameters)
        name[parameters - name] = '\0';
    return xstrdup(text_trim(name));
}

static bool ends_with_scope(const char *name, const char *end)
{
    return end[0] && text_ends_with(name, end) && strlen(name) > strlen(end) &&
           name[strlen(name) - strlen(end) - 1] == ':';
}

enum name_likeness name_likeness(const char *name, const char *given, const char *plain)
{
    if (text_equal(name, given))
        return NAME_SAME;
    // Other tools' files keep the parameters. "f(int) [clone .cold]" is only a part of f.
    bool has_parameters = strchr(name, '(') && !text_ends_with(name, "]");
    AUTO_FREE char *cut = has_parameters ? name_without_parameters(name) : NULL;
    name = cut ?: name;
    if (text_equal(name, plain))
        return NAME_SAME_BUT_PARAMETERS;
    AUTO(strbuf_deinit) struct strbuf abridged = { 0 };
    name_abridge(name, "", &abridged);
    const char *bare = strbuf_text(&abridged);
    if (text_equal(bare, plain))
        return NAME_SAME_BUT_ARGUMENTS;
    bool has_end = ends_with_scope(name, plain) || ends_with_scope(bare, plain);
    return has_end ? NAME_SAME_END : NAME_UNLIKE;
}
