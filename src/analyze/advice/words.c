#include "analyze/advice/words.h"

#include <ctype.h>
#include <inttypes.h>

#include "analyze/data/touched.h"
#include "base/file.h"
#include "base/text.h"

#define LONGEST_QUOTE 70
#define LEAST_PART 0.05

const char *words_of_line(const struct hot_code *code, struct place place)
{
    const struct facts *facts = code->facts;
    if (!place.line)
        return words(facts, "the line at address %#" PRIx64,
                     facts->run->frames.items[place.frame].address);
    if (place.file == code->place.file)
        return words(facts, "line %u", place.line);
    return words(facts, "line %u of %s", place.line,
                 path_base(facts->run->files.items[place.file].path));
}

static char *trimmed_line(const struct facts *facts, struct place place)
{
    char *text =
        arena_strdup(facts->arena, run_source_line(facts->run, place.file, place.line) ?: "");
    char *comment = strstr(text, "//") ?: strstr(text, "/*");
    if (comment)
        *comment = '\0';
    return text_trim(text);
}

const char *words_quoting(const struct hot_code *code, struct place place)
{
    const char *text = trimmed_line(code->facts, place);
    if (!*text || strlen(text) > LONGEST_QUOTE)
        return words_of_line(code, place);
    return words(code->facts, "%s (`%s`)", words_of_line(code, place), text);
}

const char *words_of_data(const struct hot_code *code, uint64_t address, const char *otherwise)
{
    const struct run *run = code->facts->run;
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    bool is_named = data_name_instructions(run, code->function, &address, 1, &names);
    if (!is_named && code->measured.groups.count == 1)
        is_named = data_name_loop(run, code->loop, &names);
    return is_named ? words(code->facts, "%s", strbuf_text(&names)) : otherwise;
}

bool stores_to(const struct hot_code *code, const char *name)
{
    vec_foreach (hot, &code->insns) {
        if (name && hot->traits.store_bytes &&
            text_equal(words_of_data(code, hot->insn.address, NULL), name))
            return true;
    }
    return false;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

// Back from `end` over a name with its subscripts and members.
static const char *start_of_target(const char *text, const char *end)
{
    int depth = 0;
    for (; end > text; end--) {
        char last = end[-1];
        depth += (last == ']' || last == ')') - (last == '[' || last == '(');
        if (depth < 0 || (!depth && !is_name_character(last) && !strchr("[(.%->*", last)))
            break;
    }
    return end;
}

static bool mentions(const char *text, size_t length, const char *name)
{
    const char *end = text + length;
    for (const char *at = text; (at = strstr(at, name)) && at < end; at++) {
        if ((at == text || !is_name_character(at[-1])) && !is_name_character(at[strlen(name)]))
            return true;
    }
    return false;
}

// Past the header of a `for`, if the line has one.
static const char *body_of(const char *text)
{
    if (!text_starts_with(text, "for ") && !text_starts_with(text, "for("))
        return text;
    int depth = 0;
    for (; *text; text++) {
        depth += (*text == '(') - (*text == ')');
        if (*text == ')' && !depth)
            return text + 1;
    }
    return text;
}

// Of several assignments on a line, nothing says which an instruction belongs to.
const char *words_of_updated(const struct facts *facts, struct place place)
{
    const char *text = body_of(trimmed_line(facts, place));
    const char *equals = NULL;
    for (const char *at = text + 1; *text && (at = strchr(at, '=')); at++) {
        if (strchr("=<>!", at[-1]) || at[1] == '=')
            continue;
        if (equals)
            return NULL;
        equals = at;
    }
    if (!equals)
        return NULL;
    bool is_compound = strchr("+-*/|&^", equals[-1]);
    const char *end = equals - is_compound;
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    const char *start = start_of_target(text, end);
    const char *name = arena_strndup(facts->arena, start, (size_t)(end - start));
    bool is_read = *name && (is_compound || mentions(equals, strlen(equals), name) ||
                             mentions(text, (size_t)(start - text), name));
    return is_read ? name : NULL;
}

const char *words_of_size(const struct facts *facts, double bytes)
{
    static const char *const units[] = { "bytes", "KiB", "MiB", "GiB" };
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
        bytes /= 1024;
    return words(facts, "%.*f %s", unit && bytes < 10, bytes, units[unit]);
}

const char *words_of_diagnosis(const struct facts *facts, const struct diagnosis *diagnosis)
{
    static const char *const uses[] = { "waiting for memory", "mispredicted branches",
                                        "fetching code", "running its instructions" };
    if (!diagnosis->basis)
        return NULL;
    AUTO_VEC struct string_vec parts = { 0 };
    why_part_foreach (part) {
        if (diagnosis->parts[part] >= LEAST_PART)
            vec_push(&parts,
                     words(facts, "%.0f%% to %s", 100 * diagnosis->parts[part], uses[part]));
    }
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    text_add_list(&list, &parts, WHY_PART_COUNT);
    return words(facts, "This code's time goes %s (%s).", strbuf_text(&list),
                 basis_name(diagnosis->basis));
}
