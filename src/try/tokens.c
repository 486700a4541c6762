#include "try/tokens.h"

#include <ctype.h>
#include <math.h>
#include <time.h>

#include "base/text.h"

#define MATCHES(text, patterns) text_matches_any(text, patterns, ARRAY_SIZE(patterns))
#define LONGEST_WORD 64

// How far a printed time of day may be from now: the longest that anyone would let payoff try.
#define CLOCK_SLACK_SECONDS 3600
#define SECONDS_PER_DAY 86400

// A word that makes a number a time, and the seconds that one of it stands for.
static const struct time_word {
    const char *patterns[10];
    double seconds;
    bool is_unit;  // it may follow the number
    bool is_label; // it may come before
} time_words[] = {
    { { "ms", "msec*", "millisec*" }, 1e-3, true, true },
    { { "us", "µs", "usec*", "microsec*" }, 1e-6, true, true },
    { { "ns", "nsec*", "nanosec*" }, 1e-9, true, true },
    { { "sec", "secs", "seconds" }, 1, true, true },
    { { "s", "second" }, 1, .is_unit = true },
    { { "min" }, 60, .is_unit = true },
    { { "*/s", "*/sec*", "?flops", "?flop" }, 0, true, true },
    { { "cycles", "ticks", "*flops", "*flop", "[kmg]hz", "fps" }, 0, .is_unit = true },
    { { "time", "runtime", "cputime", "*_time", "time_*", "elapsed*", "duration", "took", "wall*",
        "timing" },
      1,
      .is_label = true },
    { { "fom", "throughput", "bandwidth" }, 0, .is_label = true },
    { { "rate", "speed*" }, INFINITY, .is_label = true },
};

// "time steps" are a result.
static const char *const counting_labels[] = { "step*", "iteration*", "count", "sum", "checksum" };

bool spans_equal(struct span a, struct span b)
{
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static bool is_digit(const char *at, const char *end)
{
    return at < end && isdigit((unsigned char)*at);
}

static bool is_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || (unsigned char)letter >= 0x80;
}

static const char *skip_digits(const char *at, const char *end)
{
    while (is_digit(at, end))
        at++;
    return at;
}

// A word, with any "/s" after it.
static const char *skip_word(const char *at, const char *end)
{
    while (at < end && (is_letter(*at) || (*at == '/' && at + 1 < end && at[1] == 's')))
        at++;
    return at;
}

struct lowered {
    char text[LONGEST_WORD];
};

static struct lowered lower(const char *start, const char *end)
{
    struct lowered word = { 0 };
    for (size_t i = 0; start + i < end && i + 1 < sizeof word.text; i++)
        word.text[i] = (char)tolower((unsigned char)start[i]);
    return word;
}

static const struct time_word *find_time_word(const char *word)
{
    // Most of a large output is numbers and marks, and patterns are slow.
    if (!isalpha((unsigned char)word[0]) && isascii(word[0]))
        return NULL;
    array_foreach (known, time_words) {
        array_foreach (pattern, known->patterns) {
            if (*pattern && text_matches_any(word, pattern, 1))
                return known;
        }
    }
    return NULL;
}

static void mark_as_time(struct token *token, const struct time_word *word)
{
    token->is_time = true;
    token->seconds = isinf(word->seconds) ? INFINITY : fabs(token->value) * word->seconds;
}

static bool is_now(long hours, long minutes)
{
    time_t now = time(NULL);
    struct tm zones[2];
    localtime_r(&now, &zones[0]);
    gmtime_r(&now, &zones[1]);
    array_foreach (zone, zones) {
        long age = (zone->tm_hour - hours) * 3600 + (zone->tm_min - minutes) * 60;
        if ((age + SECONDS_PER_DAY) % (SECONDS_PER_DAY / 2) <= CLOCK_SLACK_SECONDS)
            return true;
    }
    return false;
}

static bool read_clock(const char *at, const char *end, struct token *token)
{
    struct lowered text = lower(at, end);
    static const char *const forms[] = { "[0-9][0-9]:[0-5][0-9]:[0-6][0-9]*" };
    if (!MATCHES(text.text, forms))
        return false;
    const char *stop = at + strlen("00:00:00");
    if (stop < end && *stop == '.')
        stop = skip_digits(stop + 1, end);
    *token = (struct token){ { at, (size_t)(stop - at) }, .kind = TOKEN_CLOCK };
    token->is_time = is_now(strtol(text.text, NULL, 10), strtol(text.text + 3, NULL, 10));
    return true;
}

// Fortran writes its exponents with a D.
static const char *skip_exponent(const char *at, const char *end)
{
    if (at == end || !*at || !strchr("eEdD", *at))
        return at;
    const char *digits = at + 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-'));
    return is_digit(digits, end) ? skip_digits(digits, end) : at;
}

static void read_value(const char *start, const char *mantissa_end, const char *stop,
                       struct token *token)
{
    struct lowered text = lower(start, stop);
    char *exponent = strchr(text.text, 'd');
    if (exponent)
        *exponent = 'e';
    token->value = strtod(text.text, NULL);
    for (const char *at = start; at < mantissa_end; at++)
        token->digits += isdigit((unsigned char)*at) && (token->digits || *at != '0');
}

static bool read_number(const char *start, const char *end, struct token *token)
{
    const char *first = start + (*start == '-' || *start == '+');
    const char *point = skip_digits(first, end);
    bool has_point = point < end && *point == '.' && is_digit(point + 1, end);
    if (point == first && !has_point)
        return false;
    const char *mantissa_end = has_point ? skip_digits(point + 1, end) : point;
    const char *stop = skip_exponent(mantissa_end, end);
    *token = (struct token){ .kind = stop == point ? TOKEN_INTEGER : TOKEN_REAL };
    read_value(start, mantissa_end, stop, token);

    const char *unit = stop + (stop < end && *stop == ' ');
    const char *unit_end = skip_word(unit, end);
    const struct time_word *word = find_time_word(lower(unit, unit_end).text);
    bool is_label = unit_end < end && (*unit_end == '=' || *unit_end == ':');
    if (!is_label && word && word->is_unit) {
        mark_as_time(token, word);
        stop = unit_end;
    } else if (!has_point && stop < end && is_letter(*stop)) {
        token->kind = TOKEN_CODE;
        stop = unit_end;
    }
    token->text = (struct span){ start, (size_t)(stop - start) };
    return true;
}

static struct token read_word(const char *at, const char *end)
{
    const char *stop = is_letter(*at) ? skip_word(at, end) : at + 1;
    struct token token = { { at, (size_t)(stop - at) }, .kind = TOKEN_WORD };
    for (; at < stop; at++) {
        if (isdigit((unsigned char)*at))
            token.kind = TOKEN_CODE;
    }
    return token;
}

void tokens_split(struct span line, struct token_vec *tokens)
{
    tokens->count = 0;
    const struct time_word *label = NULL;
    for (const char *at = line.start, *end = at + line.length; at < end;) {
        if (isspace((unsigned char)*at)) {
            at++;
            continue;
        }
        struct token token;
        if (read_clock(at, end, &token) || read_number(at, end, &token)) {
            if (label && !token.is_time && token.kind != TOKEN_CODE)
                mark_as_time(&token, label);
            label = NULL;
        } else {
            token = read_word(at, end);
            struct lowered word = lower(at, at + token.text.length);
            const struct time_word *found = find_time_word(word.text);
            if (found && found->is_label)
                label = found;
            else if (MATCHES(word.text, counting_labels))
                label = NULL;
        }
        vec_push(tokens, token);
        at += token.text.length;
    }
}
