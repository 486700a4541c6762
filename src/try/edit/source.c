#include "try/edit/source.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

#define LARGEST_SOURCE (16 * MIB)

static bool is_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static const char *skip_line(const char *at)
{
    const char *end = strchrnul(at, '\n');
    while (*end && end > at && end[end[-1] == '\r' ? -2 : -1] == '\\')
        end = strchrnul(end + 1, '\n');
    return end;
}

static const char *skip_string(const char *at, bool has_escapes)
{
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += has_escapes && at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

static const char *skip_number(const char *at)
{
    while (is_letter(*at) || *at == '.' || (*at && strchr("+-", *at) && strchr("eEdD", at[-1])))
        at++;
    return at;
}

static const char *skip_mark(const char *at, bool is_fortran)
{
    static const char *const marks[] = { "<<=", ">>=", "++", "--", "->", "+=", "-=", "*=",
                                         "/=",  "%=",  "&=", "|=", "^=", "<=", ">=", "==",
                                         "!=",  "&&",  "||", "<<", ">>", "::" };
    array_foreach (mark, marks) {
        if (text_starts_with(at, *mark))
            return at + strlen(*mark);
    }
    return at + 1 + (is_fortran && text_starts_with(at, "**"));
}

// Gives `at` itself if a lexeme begins there.
static const char *skip_filler(const struct source *source, const char *at)
{
    if (source->is_fortran && *at == '&')
        return *strchrnul(at, '\n') && strchr("!\r\n", at[1 + strspn(at + 1, " \t")])
                   ? strchr(at, '\n') + 1
                   : at + 1;
    if (source->is_fortran ? at[0] == '!' && at[1] != '$' : text_starts_with(at, "//"))
        return strchrnul(at, '\n');
    if (!source->is_fortran && text_starts_with(at, "/*"))
        return strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : strchr(at, '\0');
    const struct lexeme *last = source_at(source, source->lexemes.count - 1);
    bool ends_statement = source->is_fortran && *at == '\n' && last->kind != LEXEME_DIRECTIVE &&
                          last->kind != LEXEME_NONE && !text_equal(last->text, ";");
    return at + (isspace((unsigned char)*at) && !ends_statement);
}

static const char *skip_lexeme(const char *at, bool is_fortran, enum lexeme_kind *kind)
{
    *kind = LEXEME_LITERAL;
    if (*at == '"' || *at == '\'')
        return skip_string(at, !is_fortran);
    if (isdigit((unsigned char)at[*at == '.']))
        return skip_number(at);
    *kind = is_letter(*at)                             ? LEXEME_NAME
            : *at == '#' || (is_fortran && *at == '!') ? LEXEME_DIRECTIVE
                                                       : LEXEME_MARK;
    if (*kind != LEXEME_NAME)
        return *kind == LEXEME_MARK ? skip_mark(at, is_fortran) : skip_line(at);
    while (is_letter(*at))
        at++;
    return at;
}

static const char *add_lexeme(struct source *source, const char *at, uint32_t line)
{
    enum lexeme_kind kind;
    const char *end = skip_lexeme(at, source->is_fortran, &kind);
    char *text = arena_strndup(&source->arena, at, (size_t)(end - at));
    for (char *letter = text; source->is_fortran && *letter; letter++)
        *letter = *letter == '\n' ? ';' : (char)tolower((unsigned char)*letter);
    vec_push(&source->lexemes, (struct lexeme){ kind, text, (size_t)(at - source->text),
                                                (size_t)(end - source->text), line });
    return end;
}

bool source_read(const char *path, struct source *source)
{
    static const char *const c_names[] = { "*.[chC]", "*.[ch]pp", "*.[ch]xx", "*.cc", "*.hh" };
    static const char *const fortran_names[] = { "*.[fF][09][0358]" };
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    *source = (struct source){ .is_fortran = text_matches_any(path, fortran_names, 1) };
    if (!(source->is_fortran || text_matches_any(path, c_names, ARRAY_SIZE(c_names))) ||
        !succeeded(file_read(path, LARGEST_SOURCE, &contents)))
        return false;
    source->text = arena_strdup(&source->arena, strbuf_text(&contents));
    source->newline = strstr(source->text, "\r\n") ? "\r\n" : "\n";
    uint32_t line = 1;
    for (const char *at = source->text; *at;) {
        const char *end = skip_filler(source, at);
        for (end = end > at ? end : add_lexeme(source, at, line); at < end; at++)
            line += *at == '\n';
    }
    return strlen(source->text) == contents.count;
}

void source_deinit(struct source *source)
{
    vec_deinit(&source->lexemes);
    arena_deinit(&source->arena);
}

const struct lexeme *source_at(const struct source *source, size_t at)
{
    static const struct lexeme none = { .text = "" };
    return at < source->lexemes.count ? &source->lexemes.items[at] : &none;
}

bool source_is(const struct source *source, size_t at, const char *words)
{
    const char *text = source_at(source, at)->text;
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (strncmp(text, words, length) == 0 && !text[length])
            return true;
    }
    return false;
}

size_t source_skip(const struct source *source, size_t at)
{
    long depth = 0;
    do {
        depth += source_is(source, at, "( [ {") - source_is(source, at, ") ] }");
    } while (++at < source->lexemes.count && depth > 0);
    return at;
}

size_t source_find(const struct source *source, struct stretch stretch, const char *words)
{
    size_t at = stretch.first;
    while (at < stretch.end && !source_is(source, at, words))
        at = source_skip(source, at);
    return MIN(at, stretch.end);
}

bool source_mentions(const struct source *source, struct stretch stretch, const char *words)
{
    for (size_t at = stretch.first; at < stretch.end; at++) {
        if (source_is(source, at, words))
            return true;
    }
    return false;
}

bool source_stretches_equal(const struct source *source, struct stretch a, struct stretch b)
{
    bool is_equal = a.end - a.first == b.end - b.first;
    for (size_t i = 0; is_equal && a.first + i < a.end; i++)
        is_equal =
            text_equal(source_at(source, a.first + i)->text, source_at(source, b.first + i)->text);
    return is_equal;
}

struct splice source_replacement(const struct source *source, struct stretch stretch,
                                 const char *text)
{
    size_t start = source_at(source, stretch.first)->start;
    size_t end = stretch.end > stretch.first ? source_at(source, stretch.end - 1)->end : start;
    return (struct splice){ start, MAX(start, end), text };
}

const char *source_quote(struct source *source, struct stretch stretch)
{
    struct splice bytes = source_replacement(source, stretch, NULL);
    return arena_strndup(&source->arena, source->text + bytes.start, bytes.end - bytes.start);
}

const char *source_indent(struct source *source, size_t at)
{
    const char *end = source->text + source_at(source, at)->start;
    const char *start = end;
    while (start > source->text && (start[-1] == ' ' || start[-1] == '\t'))
        start--;
    bool begins_line = start == source->text || start[-1] == '\n';
    return begins_line ? arena_strndup(&source->arena, start, (size_t)(end - start)) : NULL;
}

const char *source_splice(struct source *source, const struct splice_vec *splices)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    size_t copied = 0;
    vec_foreach (splice, splices) {
        strbuf_append(&text, source->text + copied, splice->start - copied);
        strbuf_puts(&text, splice->text);
        copied = splice->end;
    }
    strbuf_puts(&text, source->text + copied);
    return arena_strdup(&source->arena, strbuf_text(&text));
}
