#include "try/outputs.h"

#include <math.h>

#include "base/text.h"
#include "try/files.h"
#include "try/tokens.h"

#define WHOLE_LINE UINT32_MAX
#define MOST_EXAMPLES 3
#define LONGEST_EXCERPT 70
#define WIDEST_TOLERANCE 2 // as between x and -x

// A time with more digits than this would have varied between the baseline's runs. So a steady one
// is a result, such as a simulation's own time. So is one that is far longer than the run.
#define COARSE_DIGITS 3
#define LONGEST_TIME_FACTOR 2

enum mask {
    MASK_NONE,
    MASK_JITTER, // it varies within the tolerance, as the sum of several threads does
    MASK_IGNORED,
};

VEC_TYPE(span_vec, struct span);

// An item of the reference beside the same of another run.
struct comparison {
    struct output_judge *judge;
    const char *name;
    struct output_pattern *pattern;
    struct mapped_file files[2];
    struct span_vec lines[2];
    struct token_vec tokens[2];
};

static void comparison_deinit(struct comparison *comparison)
{
    for (int side = 0; side < 2; side++) {
        mapped_file_close(&comparison->files[side]);
        vec_deinit(&comparison->lines[side]);
        vec_deinit(&comparison->tokens[side]);
    }
}

static struct comparison comparison_of(const struct output_judge *judge,
                                       const struct output_item *item, const char *other)
{
    return (struct comparison){
        .judge = (struct output_judge *)judge,
        .name = item->name,
        .pattern = &judge->patterns[item - judge->reference.items.items],
        .files = { mapped_file_open(item->path ?: ""), mapped_file_open(other ?: "") },
    };
}

static bool is_identical(const struct comparison *comparison)
{
    const struct mapped_file *files = comparison->files;
    return spans_equal((struct span){ files[0].bytes, files[0].size },
                       (struct span){ files[1].bytes, files[1].size });
}

static bool is_binary(const struct comparison *comparison)
{
    return memchr(comparison->files[0].bytes, '\0', comparison->files[0].size);
}

static int by_text(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    return memcmp(a->start, b->start, MIN(a->length, b->length)) ?: COMPARE(a->length, b->length);
}

// Returns whether both sides have as many.
static bool split_lines(struct comparison *comparison, bool sorts)
{
    for (int side = 0; side < 2; side++) {
        struct span_vec *lines = &comparison->lines[side];
        const struct mapped_file *file = &comparison->files[side];
        lines->count = 0;
        for (const char *at = file->bytes, *end = at + file->size; at < end;) {
            const char *newline = memchr(at, '\n', (size_t)(end - at));
            at += vec_push(lines, (struct span){ at, (size_t)((newline ? newline + 1 : end) - at) })
                      ->length;
        }
        if (sorts)
            vec_sort(lines, by_text);
    }
    return comparison->lines[0].count == comparison->lines[1].count;
}

static bool line_is_identical(const struct comparison *comparison, size_t line)
{
    return spans_equal(comparison->lines[0].items[line], comparison->lines[1].items[line]);
}

// Returns whether both sides have as many.
static bool split_tokens(struct comparison *comparison, size_t line)
{
    for (int side = 0; side < 2; side++)
        tokens_split(comparison->lines[side].items[line], &comparison->tokens[side]);
    return comparison->tokens[0].count == comparison->tokens[1].count;
}

static enum mask mask_at(const struct output_pattern *pattern, size_t line, size_t token)
{
    const uint32_t *mask = id_map_find(&pattern->masks, (uint64_t)line << 32 | token);
    return mask ? *mask : MASK_NONE;
}

// The line, or the part of a long one that leads up to `focus`.
static const char *excerpt(struct span line, const char *focus, struct arena *arena)
{
    size_t offset = (size_t)(focus - line.start);
    size_t skipped = offset > LONGEST_EXCERPT / 2 && line.length > LONGEST_EXCERPT
                         ? offset - LONGEST_EXCERPT / 2
                         : 0;
    return text_trim(
        arena_strndup(arena, line.start + skipped, MIN(line.length - skipped, LONGEST_EXCERPT)));
}

static void note_masked(struct comparison *comparison, size_t line, const char *focus)
{
    struct output_judge *judge = comparison->judge;
    if (judge->masked.strings.count < MOST_EXAMPLES)
        strset_printf(&judge->masked, "'%s'",
                      excerpt(comparison->lines[0].items[line], focus, &judge->arena));
}

static void set_mask(struct comparison *comparison, size_t line, size_t token, enum mask mask)
{
    uint32_t *known = id_map_get(&comparison->pattern->masks, (uint64_t)line << 32 | token, NULL);
    comparison->judge->mask_changes += mask > *known;
    *known = MAX(*known, mask);
}

// INFINITY unless both are numbers that may be close.
static double relative_difference(const struct token *a, const struct token *b)
{
    bool are_numbers = (a->kind == TOKEN_REAL || a->kind == TOKEN_INTEGER) &&
                       (b->kind == TOKEN_REAL || b->kind == TOKEN_INTEGER);
    if (!are_numbers || (a->kind == TOKEN_INTEGER && b->kind == TOKEN_INTEGER))
        return INFINITY;
    return a->value == b->value ? 0
                                : fabs(a->value - b->value) / fmax(fabs(a->value), fabs(b->value));
}

static void learn_line(struct comparison *comparison, size_t line)
{
    struct output_judge *judge = comparison->judge;
    if (!split_tokens(comparison, line)) {
        set_mask(comparison, line, WHOLE_LINE, MASK_IGNORED);
        note_masked(comparison, line, comparison->lines[0].items[line].start);
        judge->masks_results = true;
        return;
    }
    for (size_t i = 0; i < comparison->tokens[0].count; i++) {
        const struct token *a = &comparison->tokens[0].items[i];
        const struct token *b = &comparison->tokens[1].items[i];
        if (spans_equal(a->text, b->text))
            continue;
        bool is_jitter = !a->is_time && relative_difference(a, b) <= judge->tolerance;
        set_mask(comparison, line, i, is_jitter ? MASK_JITTER : MASK_IGNORED);
        if (!is_jitter)
            note_masked(comparison, line, a->text.start);
        judge->masks_results |= !is_jitter && !a->is_time;
    }
}

static bool has_same_lines(struct comparison *comparison)
{
    bool is_same = split_lines(comparison, true);
    for (size_t line = 0; is_same && line < comparison->lines[0].count; line++)
        is_same = line_is_identical(comparison, line);
    return is_same;
}

static void learn_item(struct comparison *comparison)
{
    struct output_pattern *pattern = comparison->pattern;
    if (pattern->is_erratic || is_identical(comparison))
        return;
    if (!is_binary(comparison) && !pattern->masks.count && has_same_lines(comparison)) {
        pattern->is_unordered = true;
        strset_printf(&comparison->judge->masked, "the order of the lines in %s", comparison->name);
    } else if (is_binary(comparison) || !split_lines(comparison, pattern->is_unordered)) {
        pattern->is_erratic = comparison->judge->masks_results = true;
        strset_printf(&comparison->judge->masked, "all of %s", comparison->name);
    } else {
        for (size_t line = 0; line < comparison->lines[0].count; line++) {
            if (!line_is_identical(comparison, line))
                learn_line(comparison, line);
        }
    }
}

static const struct output_item *find_item(const struct output_set *set, const char *name)
{
    vec_foreach (item, &set->items) {
        if (text_equal(item->name, name))
            return item;
    }
    return NULL;
}

static bool is_coarse_time(const struct output_judge *judge, const struct token *token)
{
    return token->is_time && token->digits <= COARSE_DIGITS &&
           token->seconds <= LONGEST_TIME_FACTOR * judge->run_seconds;
}

// A number that is compared is evidence. So is a line of words, unless a result was left out.
static bool line_is_evidence(struct comparison *comparison, size_t line)
{
    struct token_vec *tokens = &comparison->tokens[0];
    tokens_split(comparison->lines[0].items[line], tokens);
    if (mask_at(comparison->pattern, line, WHOLE_LINE))
        return false;
    bool has_gap = false;
    for (size_t i = 0; i < tokens->count; i++) {
        const struct token *token = &tokens->items[i];
        if (mask_at(comparison->pattern, line, i) == MASK_IGNORED ||
            is_coarse_time(comparison->judge, token))
            has_gap = true;
        else if (token->kind != TOKEN_WORD)
            return true;
    }
    return tokens->count && !has_gap && !comparison->judge->masks_results;
}

static bool find_evidence(const struct output_judge *judge)
{
    vec_foreach (item, &judge->reference.items) {
        AUTO(comparison_deinit) struct comparison comparison = comparison_of(judge, item, NULL);
        if (comparison.pattern->is_erratic)
            continue;
        if (is_binary(&comparison))
            return true;
        split_lines(&comparison, comparison.pattern->is_unordered);
        for (size_t line = 0; line < comparison.lines[0].count; line++) {
            if (line_is_evidence(&comparison, line))
                return true;
        }
    }
    return false;
}

void output_judge_init(struct output_judge *judge, struct output_set *first, double tolerance,
                       double run_seconds)
{
    *judge = (struct output_judge){ tolerance, run_seconds, .reference = *first };
    *first = (struct output_set){ 0 };
    judge->patterns =
        arena_array(&judge->arena, struct output_pattern, judge->reference.items.count);
    judge->has_evidence = find_evidence(judge);
}

void output_judge_deinit(struct output_judge *judge)
{
    for (size_t i = 0; i < judge->reference.items.count; i++)
        id_map_deinit(&judge->patterns[i].masks);
    vec_deinit(&judge->reference.items);
    strset_deinit(&judge->masked);
    arena_deinit(&judge->arena);
}

static size_t count_masks(const struct output_judge *judge)
{
    size_t count = judge->mask_changes + judge->has_erratic_names;
    for (size_t i = 0; i < judge->reference.items.count; i++) {
        const struct output_pattern *pattern = &judge->patterns[i];
        count += pattern->is_erratic + pattern->is_unordered;
    }
    return count;
}

bool output_judge_learn(struct output_judge *judge, const struct output_set *outputs)
{
    size_t former_count = count_masks(judge);
    bool has_other_names = outputs->items.count != judge->reference.items.count;
    vec_foreach (item, &judge->reference.items) {
        const struct output_item *other = find_item(outputs, item->name);
        AUTO(comparison_deinit)
        struct comparison comparison = comparison_of(judge, item, other ? other->path : NULL);
        if (other)
            learn_item(&comparison);
        else
            comparison.pattern->is_erratic = has_other_names = true;
    }
    if (has_other_names) {
        judge->has_erratic_names = judge->masks_results = true;
        strset_printf(&judge->masked, "files whose names change from run to run");
    }
    if (count_masks(judge) == former_count)
        return false;
    judge->has_evidence = find_evidence(judge);
    return true;
}

static bool compare_token(struct comparison *comparison, size_t line, size_t position,
                          struct output_match *match)
{
    const struct token *a = &comparison->tokens[0].items[position];
    const struct token *b = &comparison->tokens[1].items[position];
    enum mask mask = mask_at(comparison->pattern, line, position);
    if (mask == MASK_IGNORED) // but a new NaN is a word
        return a->kind == TOKEN_WORD || b->kind != TOKEN_WORD || a->is_time;
    if (is_coarse_time(comparison->judge, a) && b->is_time) {
        note_masked(comparison, line, a->text.start);
        return true;
    }
    double difference = relative_difference(a, b);
    if (!(difference <= comparison->judge->tolerance))
        return false;
    if (mask != MASK_JITTER) {
        match->output = TRY_OUTPUT_CLOSE;
        match->difference = fmax(match->difference, difference);
    }
    return true;
}

// Gives where the reference's line first differs, or NULL. Spacing may change only beside a number
// that has changed.
static const char *compare_line(struct comparison *comparison, size_t line,
                                struct output_match *match)
{
    const char *start = comparison->lines[0].items[line].start;
    if (line_is_identical(comparison, line) || mask_at(comparison->pattern, line, WHOLE_LINE))
        return NULL;
    if (!split_tokens(comparison, line))
        return start;
    bool is_excused = false;
    for (size_t i = 0; i < comparison->tokens[0].count; i++) {
        struct span text = comparison->tokens[0].items[i].text;
        if (spans_equal(text, comparison->tokens[1].items[i].text))
            continue;
        if (!compare_token(comparison, line, i, match))
            return text.start;
        is_excused = true;
    }
    return is_excused ? NULL : start;
}

// Gives the first difference in words, or NULL.
static const char *compare_item(struct comparison *comparison, struct output_match *match)
{
    struct arena *arena = &comparison->judge->arena;
    if (is_identical(comparison))
        return NULL;
    if (is_binary(comparison))
        return arena_printf(arena, "%s has other bytes", comparison->name);
    if (!split_lines(comparison, comparison->pattern->is_unordered))
        return arena_printf(arena, "%s has %zu lines, not %zu", comparison->name,
                            comparison->lines[1].count, comparison->lines[0].count);
    for (size_t line = 0; line < comparison->lines[0].count; line++) {
        const char *focus = compare_line(comparison, line, match);
        if (!focus)
            continue;
        struct span before = comparison->lines[0].items[line];
        struct span after = comparison->lines[1].items[line];
        const char *other_focus = after.start + MIN((size_t)(focus - before.start), after.length);
        return arena_printf(arena, "line %zu of %s is '%s', not '%s'", line + 1, comparison->name,
                            excerpt(after, other_focus, arena), excerpt(before, focus, arena));
    }
    return NULL;
}

static const char *find_difference(struct output_judge *judge, const struct output_set *outputs,
                                   struct output_match *match)
{
    struct arena *arena = &judge->arena;
    if (outputs->status != judge->reference.status)
        return arena_printf(arena, "the exit status is %d, not %d", outputs->status,
                            judge->reference.status);
    vec_foreach (item, &judge->reference.items) {
        const struct output_item *other = find_item(outputs, item->name);
        AUTO(comparison_deinit)
        struct comparison comparison = comparison_of(judge, item, other ? other->path : NULL);
        if (comparison.pattern->is_erratic)
            continue;
        if (!other || !other->path != !item->path)
            return arena_printf(arena, "%s was not %s", item->name,
                                item->path ? "written" : "removed");
        const char *difference = compare_item(&comparison, match);
        if (difference)
            return difference;
    }
    vec_foreach (item, &outputs->items) {
        if (!judge->has_erratic_names && !find_item(&judge->reference, item->name))
            return arena_printf(arena, "%s was %s too", item->name,
                                item->path ? "written" : "removed");
    }
    return NULL;
}

struct output_match output_judge_compare(struct output_judge *judge,
                                         const struct output_set *outputs)
{
    struct output_match match = { .output = TRY_OUTPUT_SAME };
    const char *detail = find_difference(judge, outputs, &match);
    if (!detail)
        return match;
    // A second look, to tell the user which tolerance would let it pass.
    double tolerance = judge->tolerance;
    judge->tolerance = WIDEST_TOLERANCE;
    bool is_numerical = !find_difference(judge, outputs, &match);
    judge->tolerance = tolerance;
    return (struct output_match){ TRY_OUTPUT_DIFFERS, is_numerical ? match.difference : 0, detail };
}
