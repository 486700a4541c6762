#include "present/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "present/escape.h"
#include "present/markdown.h"

#define NARROWEST 30
#define WIDEST_PARAGRAPH 100
#define LEAST_ROOM 16 // for the widest character, which is four bytes escaped

static size_t find_width(FILE *stream)
{
    unsigned columns;
    if (text_from_environment("COLUMNS") &&
        text_to_unsigned(text_from_environment("COLUMNS"), &columns) && columns)
        return MAX(columns, NARROWEST);
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) < 0)
        return UNLIMITED_WIDTH;
    return size.ws_col ? MAX(size.ws_col, NARROWEST) : 80;
}

struct terminal terminal_on(FILE *stream)
{
    const char *locale = text_from_environment("LC_ALL") ?: text_from_environment("LC_CTYPE") ?: text_from_environment("LANG") ?: "";
    return (struct terminal){
        .stream = stream,
        .width = find_width(stream),
        .has_color = isatty(fileno(stream)) && !text_from_environment("NO_COLOR") &&
                     !text_equal(text_from_environment("TERM"), "dumb"),
        .has_unicode = strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"),
    };
}

struct terminal terminal_for_markdown(FILE *stream)
{
    return (struct terminal){ stream, UNLIMITED_WIDTH, .is_markdown = true };
}

size_t terminal_write_cut(const struct terminal *terminal, enum style style, const char *text,
                          size_t width, bool keeps_end)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_WARM] = "33", [STYLE_HOT] = "1;31"
    };
    AUTO(strbuf_deinit) struct strbuf escaped = { 0 };
    size_t used = escape_to_width(&escaped, text, width, keeps_end);
    if (terminal->has_color && style != STYLE_PLAIN && used)
        fprintf(terminal->stream, "\033[%sm%s\033[0m", codes[style], strbuf_text(&escaped));
    else
        fputs(strbuf_text(&escaped), terminal->stream);
    return used;
}

size_t terminal_write(const struct terminal *terminal, enum style style, const char *text)
{
    return terminal_write_cut(terminal, style, text, SIZE_MAX, false);
}

void terminal_space(const struct terminal *terminal, size_t count)
{
    fprintf(terminal->stream, "%*s", (int)count, "");
}

void terminal_newline(const struct terminal *terminal)
{
    if (!terminal->is_markdown)
        fputc('\n', terminal->stream);
}

// The length of the words that fit in `room` columns, or of as much of the first as does.
static size_t line_length(const char *text, size_t room)
{
    size_t fitting = escaped_prefix(text, room);
    size_t length = fitting;
    while (length && text[length] && text[length] != ' ')
        length--;
    while (length && text[length - 1] == ' ')
        length--;
    return length ?: fitting;
}

void terminal_paragraph(const struct terminal *terminal, enum style style, const char *lead,
                        const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    if (terminal->is_markdown) {
        markdown_paragraph(terminal->stream, style, lead, text);
        return;
    }
    size_t indent = terminal_write(terminal, style, lead);
    size_t width = MIN(terminal->width, WIDEST_PARAGRAPH);
    size_t room = MAX(width - MIN(indent, width), LEAST_ROOM);
    for (const char *rest = text;; terminal_space(terminal, indent)) {
        size_t length = line_length(rest, terminal->width == UNLIMITED_WIDTH ? SIZE_MAX : room);
        AUTO_FREE char *line = xstrndup(rest, length);
        terminal_write(terminal, style, line);
        terminal_newline(terminal);
        rest += length + strspn(rest + length, " ");
        if (!*rest)
            return;
    }
}

void terminal_listing(const struct terminal *terminal, enum style style, const char *indent,
                      const char *lines)
{
    if (lines && terminal->is_markdown) {
        markdown_listing(terminal->stream, lines);
        return;
    }
    AUTO_FREE char *copy = lines ? xstrdup(lines) : NULL;
    for (char *rest = copy; rest;)
        terminal_paragraph(terminal, style, indent, "%s", strsep(&rest, "\n"));
}

void terminal_notes(const struct terminal *terminal, const struct strset *notes)
{
    if (notes->strings.count)
        terminal_newline(terminal);
    vec_foreach (note, &notes->strings)
        terminal_paragraph(terminal, STYLE_PLAIN, "Note: ", "%s", *note);
}

enum style style_for_share(double share)
{
    if (share >= 0.2)
        return STYLE_HOT;
    return share >= 0.05 ? STYLE_WARM : STYLE_PLAIN;
}

struct figure figure_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct figure figure = { 0 };
    char *next = figure.text;
    for (int i = 0; i < length; i++) {
        if (i && digits[i - 1] != '-' && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return figure;
}

struct figure figure_seconds(double seconds)
{
    struct figure figure;
    bool is_tiny = seconds != 0 && fabs(seconds) < 0.0005;
    snprintf(figure.text, sizeof figure.text, is_tiny ? "%.1g s" : "%.3f s", seconds);
    return figure;
}

struct figure figure_percent(double share)
{
    struct figure figure = { "<0.1%" };
    if (share <= 0 || share >= 0.0005)
        snprintf(figure.text, sizeof figure.text, "%.1f%%", 100 * share);
    return figure;
}
