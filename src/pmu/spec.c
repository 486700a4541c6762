#include "pmu/spec.h"

#include "base/text.h"
#include "pmu/pmus.h"

#define MODIFIERS "ukpP"

static bool are_modifiers(const char *text)
{
    return text[0] && !text[strspn(text, MODIFIERS)];
}

static struct error *apply_modifiers(const char *text, struct event_spec *spec)
{
    text += text[0] == ':';
    if (text[0] && !are_modifiers(text))
        return error_usage("'%s' is no modifier. Use u, k, p, pp, ppp or P", text);
    spec->in_user |= strchr(text, 'u') != NULL;
    spec->in_kernel |= strchr(text, 'k') != NULL;
    for (const char *letter = text; *letter; letter++)
        spec->precision += *letter == 'p' && spec->precision < SPEC_HIGHEST_PRECISION;
    if (strchr(text, 'P'))
        spec->precision = SPEC_BEST_PRECISION;
    return NULL;
}

static struct error *parse_terms(char *terms, struct arena *arena, struct event_spec *spec)
{
    spec->terms = arena_array(arena, const char *, strlen(terms) + 1);
    while (terms) {
        const char *term = text_trim(strsep(&terms, ","));
        const char *value = strchrnul(term, '=') + 1;
        if (text_starts_with(term, "period=")) {
            if (!event_number_parse(value, &spec->period) || (int64_t)spec->period <= 0)
                return error_usage("a period is a whole number above 0, not '%s'", value);
        } else if (text_starts_with(term, "name=") && value[0]) {
            spec->title = value;
        } else if (term[0]) {
            spec->terms[spec->term_count++] = term;
        }
    }
    return NULL;
}

static const char *title_of(const struct event_spec *spec, const char *modifiers,
                            struct arena *arena)
{
    AUTO(strbuf_deinit) struct strbuf terms = { 0 };
    for (size_t i = 0; i < spec->term_count; i++)
        strbuf_join(&terms, ",", spec->terms[i]);
    modifiers += modifiers[0] == ':';
    if (terms.count)
        return arena_printf(arena, "%s/%s/%s", spec->base, strbuf_text(&terms), modifiers);
    return arena_printf(arena, "%s%s%s", spec->base, modifiers[0] ? ":" : "", modifiers);
}

struct error *event_spec_parse(const char *text, struct arena *arena, struct event_spec *spec)
{
    char *rest = text_trim(arena_strdup(arena, text));
    char *base = strsep(&rest, "/");
    *spec = (struct event_spec){ .base = base };
    const char *modifiers = "";
    char *colon = strrchr(base, ':');
    if (rest) {
        char *terms = strsep(&rest, "/");
        if (!rest)
            return error_usage("'%s' lacks its closing /", text);
        TRY(parse_terms(terms, arena, spec));
        modifiers = rest;
    } else if (colon && are_modifiers(colon + 1)) {
        *colon = '\0';
        modifiers = colon + 1;
    }
    if (!base[0] || strpbrk(base, "{}, \t"))
        return error_usage("'%s' is not one event. Put commas between events", text);
    spec->title = spec->title ?: title_of(spec, modifiers, arena);
    return apply_modifiers(modifiers, spec);
}

// Up to the first comma that is outside slashes and braces.
static size_t item_length(const char *list)
{
    bool in_terms = false;
    bool in_group = false;
    size_t length = 0;
    for (; list[length] && (list[length] != ',' || in_terms || in_group); length++) {
        in_terms ^= list[length] == '/';
        in_group = list[length] == '{' || (in_group && list[length] != '}');
    }
    return length;
}

static struct error *parse_group(char *text, struct arena *arena, struct event_spec_vec *specs)
{
    char *end = strchr(text, '}');
    if (!end || strchr(text + 1, '{'))
        return error_usage("'%s' is no group. Write one as {cycles,instructions}", text);
    *end = '\0';
    size_t first = specs->count;
    TRY(event_specs_parse(text + 1, arena, specs));
    for (size_t i = first; i < specs->count; i++) {
        specs->items[i].group = (unsigned)first + 1;
        TRY(apply_modifiers(end + 1, &specs->items[i]));
    }
    return NULL;
}

struct error *event_specs_parse(const char *list, struct arena *arena, struct event_spec_vec *specs)
{
    for (const char *rest = list;; rest++) {
        size_t length = item_length(rest);
        char *item = text_trim(arena_strndup(arena, rest, length));
        if (!item[0])
            return error_usage("the list of events '%s' has an empty item", list);
        TRY(item[0] == '{'
                ? parse_group(item, arena, specs)
                : event_spec_parse(item, arena, vec_push(specs, (struct event_spec){ 0 })));
        rest += length;
        if (!*rest)
            return NULL;
    }
}
