#include "import/valgrind_parser.h"

#include <ctype.h>
#include <errno.h>

#include "base/map.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"
#define MOST_POSITIONS 3

enum name_kind {
    NAME_OF_MODULE,
    NAME_OF_FILE,
    NAME_OF_FUNCTION,
    NAME_KIND_COUNT
};
enum position_kind {
    POSITION_LINE,
    POSITION_ADDRESS,
    POSITION_OTHER
};

MAP_TYPE(name_map, uint64_t, const char *);

struct parser {
    struct valgrind_profile *profile;
    struct name_map names[NAME_KIND_COUNT]; // by the number that abbreviates them
    enum position_kind kinds[MOST_POSITIONS];
    size_t position_count;
    uint64_t positions[MOST_POSITIONS]; // of the last cost
    struct valgrind_place place;
    struct valgrind_place callee;
    const char *jump_target; // kept only for the abbreviation that it may define
    bool is_call;            // the next cost is that of `calls` calls to `callee`
    int64_t calls;
    int64_t sum;
    int64_t part_totals[VALGRIND_MOST_EVENTS];
    const char *closing_word; // of the line that Valgrind ends the file with; NULL for other tools
    bool has_headings;
    bool is_closed;
};

void valgrind_profile_deinit(struct valgrind_profile *profile)
{
    vec_deinit(&profile->events);
    vec_deinit(&profile->descriptions);
    strset_deinit(&profile->strings);
}

static void parser_deinit(struct parser *parser)
{
    array_foreach (names, parser->names)
        name_map_deinit(names);
}

// Cuts the next word out of `*text`. NULL if there is none.
static char *next_word(char **text)
{
    char *word = *text + strspn(*text, BLANKS);
    char *end = word + strcspn(word, BLANKS);
    *text = *end ? end + 1 : end;
    *end = '\0';
    return *word ? word : NULL;
}

static bool parse_number(const char *word, uint64_t *number)
{
    if (!word || !isdigit((unsigned char)*word))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(word, &end, text_starts_with(word, "0x") ? 16 : 10);
    return !errno && !*end;
}

// Each is a number, or is relative to the last cost's.
static struct error *parse_positions(const struct parser *parser, char **text, uint64_t *positions)
{
    for (size_t i = 0; i < parser->position_count; i++) {
        const char *word = next_word(text) ?: "";
        bool is_relative = *word == '+' || *word == '-';
        uint64_t number = 0;
        if (!text_equal(word, "*") && !parse_number(word + is_relative, &number))
            return error_new("'%.40s' is no line or address", word);
        uint64_t base = is_relative || *word == '*' ? parser->positions[i] : 0;
        positions[i] = *word == '-' ? base - number : base + number;
    }
    return NULL;
}

static void move_place(const struct parser *parser, const uint64_t *positions,
                       struct valgrind_place *place)
{
    for (size_t i = 0; i < parser->position_count; i++) {
        if (parser->kinds[i] == POSITION_ADDRESS)
            place->address = positions[i];
        else if (parser->kinds[i] == POSITION_LINE)
            place->line = positions[i] <= INT32_MAX ? (uint32_t)positions[i] : 0;
    }
}

static struct error *parse_count(const char *word, int64_t *sum, int64_t *count)
{
    uint64_t number = 0;
    if (*word == '-')
        return error_new(
            "the count %.40s is negative. To compare runs, import both and use payoff diff", word);
    if (!text_equal(word, ".") && !parse_number(word, &number))
        return error_new("'%.40s' is no count", word);
    if (number > (uint64_t)(INT64_MAX - *sum))
        return error_new("the count %.40s is too large", word);
    *count = (int64_t)number;
    *sum += *count;
    return NULL;
}

// Those that are left out at the end stay 0.
static struct error *parse_amounts(const struct parser *parser, char *text, int64_t *sum,
                                   int64_t *amounts)
{
    const char *word;
    for (size_t i = 0; (word = next_word(&text)); i++) {
        if (i == parser->profile->events.count)
            return error_new("it has more counts than there are events");
        TRY(parse_count(word, sum, &amounts[i]));
    }
    return NULL;
}

static struct error *parse_cost(struct parser *parser, char *text)
{
    if (!parser->profile->events.count)
        return error_new("a cost comes before the line that lists the events");
    int64_t amounts[VALGRIND_MOST_EVENTS] = { 0 };
    TRY(parse_positions(parser, &text, parser->positions));
    TRY(parse_amounts(parser, text, &parser->sum, amounts));
    move_place(parser, parser->positions, &parser->place);
    parser->is_closed = false;

    struct valgrind_cost cost = { parser->place, .amounts = amounts };
    if (parser->is_call) {
        cost.callee = &parser->callee;
        cost.calls = parser->calls;
    }
    parser->profile->handle(parser->profile->context, &cost);
    for (size_t i = 0; !parser->is_call && i < parser->profile->events.count; i++)
        parser->part_totals[i] += amounts[i];
    if (parser->is_call) // the callee's name holds until the next, but not its module or file
        parser->callee = (struct valgrind_place){ .function = parser->callee.function };
    parser->is_call = false;
    return NULL;
}

static struct error *parse_call(struct parser *parser, char *text)
{
    TRY(parse_count(next_word(&text) ?: "", &parser->sum, &parser->calls));
    struct valgrind_place *callee = &parser->callee;
    uint64_t positions[MOST_POSITIONS] = { 0 };
    if (succeeded(parse_positions(parser, &text, positions))) // some tools leave the target out
        move_place(parser, positions, callee);
    callee->module = callee->module ?: parser->place.module;
    callee->function_file = callee->file = callee->file ?: parser->place.file;
    parser->is_call = true;
    return NULL;
}

// "name", "(7) name", or "(7)" for the one that was given before.
static struct error *parse_name(struct parser *parser, enum name_kind kind, char *text,
                                const char **name)
{
    size_t digits = *text == '(' ? strspn(text + 1, "0123456789") : 0;
    if (!digits || text[1 + digits] != ')') {
        *name = strset_intern(&parser->profile->strings, text);
        return NULL;
    }
    const char **known = name_map_get(&parser->names[kind], strtoull(text + 1, NULL, 10), NULL);
    const char *spelt = text_trim(text + digits + 2);
    if (*spelt)
        *known = strset_intern(&parser->profile->strings, spelt);
    if (!*known && kind == NAME_OF_MODULE) // early versions write an object with no name so
        *known = strset_intern(&parser->profile->strings, "");
    *name = *known;
    return *known ? NULL : error_new("the name %.40s was never defined", text);
}

static struct error *parse_setting(struct parser *parser, const char *key, char *value)
{
    const struct {
        const char *key;
        enum name_kind kind;
        const char **name;
    } settings[] = {
        { "ob", NAME_OF_MODULE, &parser->place.module },
        { "fl", NAME_OF_FILE, &parser->place.function_file },
        { "fi", NAME_OF_FILE, &parser->place.file },
        { "fe", NAME_OF_FILE, &parser->place.file },
        { "fn", NAME_OF_FUNCTION, &parser->place.function },
        { "cob", NAME_OF_MODULE, &parser->callee.module },
        { "cfi", NAME_OF_FILE, &parser->callee.file },
        { "cfl", NAME_OF_FILE, &parser->callee.file },
        { "cfn", NAME_OF_FUNCTION, &parser->callee.function },
        { "jfi", NAME_OF_FILE, &parser->jump_target },
        { "jfn", NAME_OF_FUNCTION, &parser->jump_target },
        { "frfn", NAME_OF_FUNCTION, &parser->jump_target },
    };
    if (text_equal(key, "calls"))
        return parse_call(parser, value);
    array_foreach (setting, settings) {
        if (!text_equal(key, setting->key))
            continue;
        TRY(parse_name(parser, setting->kind, value, setting->name));
        if (text_equal(key, "fl"))
            parser->place.file = parser->place.function_file;
        return NULL;
    }
    static const char *const ignored[] = { "jump", "jcnd", "rec", "bb", "ln" };
    if (text_matches_any(key, ignored, ARRAY_SIZE(ignored)))
        return NULL;
    return error_new("there is no such thing as '%.40s='", key);
}

// A file of several parts lists them again for each.
static struct error *parse_events(struct parser *parser, char *text)
{
    struct valgrind_profile *profile = parser->profile;
    AUTO_VEC struct string_vec events = { 0 };
    for (const char *word; (word = next_word(&text));)
        vec_push(&events, strset_intern(&profile->strings, word));
    if (!events.count || events.count > VALGRIND_MOST_EVENTS)
        return error_new("there must be from 1 to %d events", VALGRIND_MOST_EVENTS);
    if (!profile->events.count) {
        vec_foreach (event, &events)
            vec_push(&profile->events, *event);
    }
    if (events.count != profile->events.count ||
        memcmp(events.items, profile->events.items, events.count * sizeof *events.items) != 0)
        return error_new("the events are not those of the first part");
    return NULL;
}

static struct error *parse_position_kinds(struct parser *parser, char *text)
{
    parser->position_count = 0;
    for (const char *word; (word = next_word(&text));) {
        if (parser->position_count == MOST_POSITIONS)
            return error_new("there are more than %d kinds of position", MOST_POSITIONS);
        enum position_kind kind = text_equal(word, "instr") ? POSITION_ADDRESS : POSITION_OTHER;
        parser->kinds[parser->position_count++] = text_equal(word, "line") ? POSITION_LINE : kind;
    }
    return NULL;
}

static struct error *parse_totals(struct parser *parser, char *text)
{
    int64_t stated[VALGRIND_MOST_EVENTS] = { 0 };
    int64_t sum = 0;
    TRY(parse_amounts(parser, text, &sum, stated));
    for (size_t i = 0; i < parser->profile->events.count; i++) {
        if (stated[i] != parser->part_totals[i]) {
            return error_new("it gives a total of %jd for %s, but the costs add up to %jd",
                             (intmax_t)stated[i], parser->profile->events.items[i],
                             (intmax_t)parser->part_totals[i]);
        }
        parser->part_totals[i] = 0;
    }
    parser->is_closed = true;
    return NULL;
}

// Cachegrind begins with a description, and Callgrind with its name.
static struct error *parse_heading(struct parser *parser, const char *key, char *value)
{
    struct valgrind_profile *profile = parser->profile;
    if (text_equal(key, "events"))
        return parse_events(parser, value);
    if (text_equal(key, "positions"))
        return parse_position_kinds(parser, value);
    if (text_equal(key, parser->closing_word))
        return parse_totals(parser, value);
    if (text_equal(key, "cmd"))
        profile->command = strset_intern(&profile->strings, value);
    if (text_equal(key, "creator") && text_starts_with(value, "callgrind-"))
        parser->closing_word = "totals";
    if (text_equal(key, "desc")) {
        if (!parser->has_headings)
            parser->closing_word = "summary";
        vec_push(&profile->descriptions, strset_intern(&profile->strings, value));
    }
    parser->has_headings = true;
    return NULL;
}

static bool is_cost(const char *line)
{
    return isdigit((unsigned char)*line) || *line == '+' || *line == '-' || *line == '*';
}

static struct error *parse_line(struct parser *parser, char *line)
{
    if (!*line || *line == '#')
        return NULL;
    if (is_cost(line))
        return parse_cost(parser, line);
    char *mark = line + strspn(line, "abcdefghijklmnopqrstuvwxyz");
    bool is_setting = *mark == '=';
    if (mark == line || (!is_setting && *mark != ':'))
        return error_new("'%.40s' is neither a cost nor a setting", line);
    *mark = '\0';
    char *value = text_trim(mark + 1);
    return is_setting ? parse_setting(parser, line, value) : parse_heading(parser, line, value);
}

// Gives the line without its LF, CRLF or CR, and says whether it had one.
static bool take_line(struct cursor *bytes, struct strbuf *line)
{
    const char *start = (const char *)bytes->base + bytes->offset;
    size_t left = cursor_left(bytes);
    size_t length = 0;
    while (length < left && start[length] != '\n' && start[length] != '\r')
        length++;
    bool is_crlf = left - length > 1 && start[length] == '\r' && start[length + 1] == '\n';
    cursor_take(bytes, MIN(length + 1 + is_crlf, left));
    line->count = 0;
    strbuf_append(line, start, length);
    return length < left;
}

struct error *valgrind_parse(struct cursor bytes, struct valgrind_profile *profile)
{
    AUTO(parser_deinit) struct parser parser = { profile, .position_count = 1 };
    AUTO(strbuf_deinit) struct strbuf line = { 0 };
    for (size_t number = 1; cursor_left(&bytes); number++) {
        size_t offset = bytes.offset;
        bool has_ending = take_line(&bytes, &line);
        strbuf_text(&line);
        size_t mark = text_starts_with(line.items, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        char *text = text_trim(line.items + mark);
        if (!has_ending && parser.closing_word && is_cost(text)) // a count may have lost digits
            return error_new("line %zu, at offset %zu, is cut off", number, offset);
        TRY(error_wrap(parse_line(&parser, text), "line %zu, at offset %zu", number, offset));
    }
    if (parser.closing_word && !parser.is_closed)
        return error_new("it ends at offset %zu, before its '%s:' line", bytes.size,
                         parser.closing_word);
    return NULL;
}
