#include "present/markdown.h"

#include <ctype.h>

#include "base/text.h"
#include "present/escape.h"

#define LEAST_FENCE 3

static size_t longest_backticks(const char *text)
{
    size_t longest = 0;
    for (; (text = strchr(text, '`')); text += strspn(text, "`"))
        longest = MAX(longest, strspn(text, "`"));
    return longest;
}

static void write_backticks(FILE *stream, size_t count)
{
    while (count--)
        fputc('`', stream);
}

static bool is_letter(char character)
{
    return character & 0x80 || isalpha(character);
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

// A dot may make a host's name, and a dash or a percent sign a flag or a reference, such as GH-1.
static bool is_plain_at(const char *word, size_t at)
{
    char next = word[at + 1];
    if (word[at] == '.')
        return !is_letter(next);
    if (word[at] == '%')
        return !is_letter(next) && !is_digit(next);
    if (word[at] == '-')
        return at ? !(is_letter(word[at - 1]) && is_digit(next)) : !next || is_digit(next);
    return is_letter(word[at]) || is_digit(word[at]) || strchr(",;'\"()+?", word[at]);
}

static bool is_plain(const char *word)
{
    for (size_t at = 0; word[at]; at++) {
        if (!is_plain_at(word, at))
            return false;
    }
    return true;
}

// At the start of a line, it would begin a list.
static bool is_marker(const char *word)
{
    const char *rest = word + strspn(word, "0123456789");
    return *rest && !rest[1] && strchr(rest == word ? "-+" : ".)", *rest);
}

static void write_code(FILE *stream, const char *text, bool is_in_table)
{
    size_t backticks = longest_backticks(text);
    write_backticks(stream, backticks + 1);
    fputs(backticks ? " " : "", stream);
    for (; *text; text++)
        fprintf(stream, *text == '|' && is_in_table ? "\\%c" : "%c", *text);
    fputs(backticks ? " " : "", stream);
    write_backticks(stream, backticks + 1);
}

// The sentence's punctuation stays outside the code.
static void write_word(FILE *stream, const char *word, bool is_in_table)
{
    size_t length = strlen(word);
    while (length && strchr(".,;:", word[length - 1]))
        length--;
    AUTO_FREE char *stem = xstrndup(word, length);
    if (is_plain(stem))
        fputs(stem, stream);
    else
        write_code(stream, stem, is_in_table);
    fputs(word + length, stream);
}

static void write_words(FILE *stream, const char *text, enum style style, bool is_in_table)
{
    AUTO(strbuf_deinit) struct strbuf escaped = { 0 };
    escape_for_terminal(&escaped, text);
    char *rest, *word = strtok_r((char *)strbuf_text(&escaped), " ", &rest);
    const char *emphasis = style == STYLE_BOLD && word ? "**" : "";
    fputs(emphasis, stream);
    if (word && !*emphasis && !is_in_table && is_marker(word))
        write_code(stream, word, false);
    else if (word)
        write_word(stream, word, is_in_table);
    while (word && (word = strtok_r(NULL, " ", &rest))) {
        fputc(' ', stream);
        write_word(stream, word, is_in_table);
    }
    fputs(emphasis, stream);
}

void markdown_paragraph(FILE *stream, enum style style, const char *lead, const char *text)
{
    AUTO_FREE char *whole = xasprintf("%s%s", lead, text);
    fputs(lead[0] == ' ' ? "- " : "\n", stream);
    write_words(stream, whole, style, false);
    fputc('\n', stream);
}

void markdown_listing(FILE *stream, const char *lines)
{
    size_t fence = MAX(longest_backticks(lines) + 1, LEAST_FENCE);
    fputc('\n', stream);
    write_backticks(stream, fence);
    AUTO_FREE char *copy = xstrdup(lines);
    for (char *rest = copy; rest;) {
        AUTO(strbuf_deinit) struct strbuf escaped = { 0 };
        escape_for_terminal(&escaped, strsep(&rest, "\n"));
        fprintf(stream, "\n%s", strbuf_text(&escaped));
    }
    fputc('\n', stream);
    write_backticks(stream, fence);
    fputc('\n', stream);
}

static void write_rule(FILE *stream, const struct grid *grid, size_t columns)
{
    for (size_t column = 0; column < columns; column++)
        fputs(grid_alignment(grid, column) == 'r' ? "|--:" : "|---", stream);
    fputs("|\n", stream);
}

void markdown_table(FILE *stream, const struct grid *grid)
{
    bool is_heading = true;
    fputc('\n', stream);
    vec_foreach (cell, &grid->cells) {
        fputs("| ", stream);
        write_words(stream, cell->text, cell->style, true);
        fputs(cell->ends_row ? " |\n" : " ", stream);
        if (cell->ends_row && is_heading)
            write_rule(stream, grid, (size_t)(cell - grid->cells.items) + 1);
        is_heading &= !cell->ends_row;
    }
}
