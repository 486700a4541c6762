#include "try/figure.h"

#include <math.h>

#include "base/strbuf.h"
#include "try/files.h"

static void spell_out_digits(const char *pattern, struct strbuf *result)
{
    bool is_in_brackets = false;
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '\\' && at[1] == 'd') {
            strbuf_puts(result, is_in_brackets ? "0-9" : "[0-9]");
            at++;
        } else if (at[0] == '\\' && at[1] && !is_in_brackets) {
            strbuf_append(result, at++, 2);
        } else {
            is_in_brackets = *at == '[' || (is_in_brackets && *at != ']');
            strbuf_putc(result, *at);
        }
    }
}

struct error *figure_reader_init(struct figure_reader *reader, const char *pattern, bool is_rate)
{
    AUTO(strbuf_deinit) struct strbuf posix = { 0 };
    spell_out_digits(pattern, &posix);
    int code = regcomp(&reader->regex, strbuf_text(&posix), REG_EXTENDED | REG_NEWLINE);
    if (code) {
        char reason[100];
        regerror(code, &reader->regex, reason, sizeof reason);
        return error_usage("%s needs a regular expression, such as 'took ([0-9.]+)', and '%s' is "
                           "none: %s",
                           is_rate ? "--rate" : "--time", pattern, reason);
    }
    reader->pattern = pattern;
    reader->is_rate = is_rate;
    return NULL;
}

void figure_reader_deinit(struct figure_reader *reader)
{
    if (reader->pattern)
        regfree(&reader->regex);
}

// Commas between digits group thousands.
static double first_number(const char *start, const char *end)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (const char *at = start; at < end; at++) {
        if (*at != ',')
            strbuf_putc(&text, *at);
    }
    const char *all = strbuf_text(&text);
    const char *digit = strpbrk(all, "0123456789");
    return digit ? strtod(digit - (digit > all && digit[-1] == '.'), NULL) : NAN;
}

double figure_reader_read(const struct figure_reader *reader, const char *path)
{
    AUTO(mapped_file_close) struct mapped_file file = mapped_file_open(path);
    double figure = NAN;
    for (const char *line = file.bytes, *end = line + file.size; line < end;) {
        const char *stop = memchr(line, '\n', (size_t)(end - line)) ?: end;
        AUTO_FREE char *text = xstrndup(line, (size_t)(stop - line));
        regmatch_t groups[2];
        if (regexec(&reader->regex, text, ARRAY_SIZE(groups), groups, 0) == 0) {
            regmatch_t found = groups[groups[1].rm_so >= 0];
            figure = first_number(text + found.rm_so, text + found.rm_eo);
        }
        line = stop + 1;
    }
    return figure;
}
