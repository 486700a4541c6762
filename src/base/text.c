#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

bool text_matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        // In a UTF-8 locale, fnmatch() begins by converting both strings.
        size_t literal = strcspn(patterns[i], "*?[\\");
        if (strncmp(patterns[i], text, literal) == 0 && fnmatch(patterns[i], text, 0) == 0)
            return true;
    }
    return false;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

void text_split_lines(struct strbuf *contents, struct string_vec *lines)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    bool has_mark = text_starts_with(strbuf_text(contents), byte_order_mark);
    char *line = contents->items + (has_mark ? strlen(byte_order_mark) : 0);
    char *limit = contents->items + contents->count;
    while (line < limit) {
        char *end = memchr(line, '\n', (size_t)(limit - line)) ?: limit;
        *end = '\0';
        if (end > line && end[-1] == '\r')
            end[-1] = '\0';
        vec_push(lines, line);
        line = end + 1;
    }
}

static bool needs_quotes(const char *word)
{
    for (const char *letter = word; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) && !strchr("+,-./:=@_%", *letter))
            return true;
    }
    return !word[0];
}

void text_add_shell_word(struct strbuf *command, const char *word)
{
    if (!needs_quotes(word)) {
        strbuf_join(command, " ", word);
        return;
    }
    strbuf_join(command, " ", "'");
    for (; *word; word++) {
        if (*word == '\'')
            strbuf_puts(command, "'\\''");
        else
            strbuf_putc(command, *word);
    }
    strbuf_putc(command, '\'');
}

void text_add_list(struct strbuf *text, const struct string_vec *words, size_t most)
{
    size_t count = words->count > most ? most - 1 : words->count;
    for (size_t i = 0; i < count; i++) {
        if (i)
            strbuf_puts(text, i + 1 == words->count ? " and " : ", ");
        strbuf_puts(text, words->items[i]);
    }
    if (count < words->count)
        strbuf_printf(text, " and %zu more", words->count - count);
}

void text_add_hex(struct strbuf *text, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        strbuf_putc(text, digits[bytes[i] >> 4]);
        strbuf_putc(text, digits[bytes[i] & 15]);
    }
}

bool text_to_unsigned(const char *text, unsigned *number)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    *number = (unsigned)value;
    return isdigit((unsigned char)text[0]) && !*end && value == *number;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

const char *text_from_environment(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}
