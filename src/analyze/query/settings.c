#include "analyze/query/settings.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "analyze/query/keys.h"
#include "base/file.h"
#include "base/suggest.h"
#include "base/text.h"

#define SETTINGS_NAME ".payoffrc"
#define NO_BREAK_SPACE "\xc2\xa0"
#define HEADINGS                                                                             \
    "[keys], [addresses], [metrics], [view NAME], [events], [preset NAME], [group NAME] or " \
    "[remedy NAME]"

// Each may be defined by the next, and they are compiled by recursion.
#define MOST_FORMULAS 500

#define MOST_CHANGES_NAMED 20

EMBED_FILE(built_in_settings, "src/analyze/query/built-in.payoffrc");
EMBED_FILE(counter_settings, "src/analyze/query/counters.payoffrc");

struct parser {
    struct settings *settings;
    const char *origin;
    struct formula_vec *formulas; // in [keys], [addresses] or [metrics]
    bool is_address;
    struct view *view;     // in [view NAME]
    struct event_set *set; // in [preset NAME] or [group NAME]
    struct remedy_section *remedy;
    bool has_events; // in [events]
    const char *scope;
    const struct settings *built_in;
    struct string_vec changed; // the built-in things that the file defines anew
};

static void parser_deinit(struct parser *parser)
{
    vec_deinit(&parser->changed);
}

void settings_deinit(struct settings *settings)
{
    vec_deinit(&settings->keys);
    vec_deinit(&settings->metrics);
    vec_deinit(&settings->views);
    vec_deinit(&settings->events);
    vec_deinit(&settings->sets);
    vec_foreach (remedy, &settings->remedies)
        vec_deinit(&remedy->parts);
    vec_deinit(&settings->remedies);
    arena_deinit(&settings->arena);
}

// The quote that is open after `letter`, or NUL.
static char quote_after(char open, char letter)
{
    if (open)
        return letter == open ? '\0' : open;
    return letter == '\'' || letter == '"' ? letter : '\0';
}

static struct view *find_view(const struct settings *settings, const char *name)
{
    vec_foreach (view, &settings->views) {
        if (text_equal(view->name, name))
            return view;
    }
    return NULL;
}

static struct event_set *find_set(const struct settings *settings, const char *name, bool is_group)
{
    vec_foreach (set, &settings->sets) {
        if (set->is_group == is_group && strcasecmp(set->name, name) == 0)
            return set;
    }
    return NULL;
}

// What follows `word` and a space in a heading, or NULL.
static const char *after_word(char *title, const char *word)
{
    size_t length = strlen(word);
    bool matches = strncasecmp(title, word, length) == 0 && isspace((unsigned char)title[length]);
    return matches ? text_trim(title + length) : NULL;
}

static bool has_formula(const struct formula_vec *formulas, const char *name)
{
    vec_foreach (formula, formulas) {
        if (strcasecmp(formula->name, name) == 0)
            return true;
    }
    return false;
}

static bool is_built_in_key(const struct settings *built_in, const char *name)
{
    for (size_t i = 0; i < built_in_key_count; i++) {
        if (strcasecmp(built_in_keys[i].name, name) == 0)
            return true;
    }
    return has_formula(&built_in->keys, name);
}

// A run that lacks one of its usual metrics would take a formula in its place.
static bool is_built_in_metric(const struct settings *built_in, const char *name)
{
    static const char *const collected[] = {
        "samples",        "count", "time",   "wait_time",       "[id][rw]",
        "[id][12l]m[rw]", "b[ci]", "b[ci]m", "[id]tlb*_misses", "misaligned",
        "invalidations",  "flops", "calls",
    };
    const char *own =
        strncasecmp(name, "total_", strlen("total_")) ? name : name + strlen("total_");
    array_foreach (pattern, collected) {
        if (fnmatch(*pattern, own, FNM_CASEFOLD) == 0)
            return true;
    }
    return has_formula(&built_in->metrics, name);
}

static void note_change(struct parser *parser, const char *what, const char *name)
{
    vec_push(&parser->changed, arena_printf(&parser->settings->arena, "%s %s", what, name));
}

static bool begin_set(struct parser *parser, const char *name, bool is_group)
{
    if (!name)
        return false;
    if (find_set(parser->built_in, name, is_group))
        note_change(parser, is_group ? "group" : "preset", name);
    struct event_set set = { name, parser->origin, .is_group = is_group };
    parser->set =
        find_set(parser->settings, name, is_group) ?: vec_push(&parser->settings->sets, set);
    *parser->set = set;
    return true;
}

static struct remedy_section *begin_remedy(struct parser *parser, const char *name)
{
    vec_foreach (known, &parser->settings->remedies) {
        if (strcasecmp(known->name, name) == 0) {
            known->origin = parser->origin;
            known->parts.count = 0;
            return known;
        }
    }
    return vec_push(&parser->settings->remedies,
                    (struct remedy_section){ name, .origin = parser->origin });
}

static struct error *parse_heading(struct parser *parser, char *line)
{
    struct settings *settings = parser->settings;
    if (!text_ends_with(line, "]"))
        return error_new("this heading has no closing ]");
    line[strlen(line) - 1] = '\0';
    char *title = text_trim(line + 1);
    parser->view = NULL;
    parser->formulas = NULL;
    parser->set = NULL;
    parser->remedy = NULL;
    parser->scope = after_word(title, "events");
    parser->has_events = parser->scope || strcasecmp(title, "events") == 0;
    parser->is_address = strcasecmp(title, "addresses") == 0;
    if (strcasecmp(title, "keys") == 0 || parser->is_address) {
        parser->formulas = &settings->keys;
    } else if (strcasecmp(title, "metrics") == 0) {
        parser->formulas = &settings->metrics;
    } else if (after_word(title, "view")) {
        struct view view = { .name = after_word(title, "view") };
        if (find_view(parser->built_in, view.name))
            note_change(parser, "view", view.name);
        parser->view = find_view(settings, view.name) ?: vec_push(&settings->views, view);
        *parser->view = view;
    } else if (after_word(title, "remedy")) {
        parser->remedy = begin_remedy(parser, after_word(title, "remedy"));
    } else if (!parser->has_events && !begin_set(parser, after_word(title, "preset"), false) &&
               !begin_set(parser, after_word(title, "group"), true)) {
        return error_new("[%s] is no heading. Use " HEADINGS, title);
    }
    return NULL;
}

static bool is_name(const char *text)
{
    for (const char *letter = text; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) && *letter != '_' && (unsigned char)*letter < 0x80)
            return false;
    }
    return text[0] && !isdigit((unsigned char)text[0]);
}

static struct error *define_formula(struct parser *parser, const char *name, const char *text)
{
    if (!is_name(name))
        return error_new("'%s' cannot be a name. Use letters, digits and _", name);
    bool is_key = parser->formulas == &parser->settings->keys;
    if ((is_key ? is_built_in_key : is_built_in_metric)(parser->built_in, name))
        note_change(parser, is_key ? "key" : "metric", name);
    struct formula formula = { name, text, parser->origin, .is_address = parser->is_address };
    vec_foreach (known, parser->formulas) {
        if (strcasecmp(known->name, name) == 0) {
            *known = formula;
            return NULL;
        }
    }
    if (parser->formulas->count == MOST_FORMULAS)
        return error_new("there can be at most %d keys, and as many metrics", MOST_FORMULAS);
    vec_push(parser->formulas, formula);
    return NULL;
}

static struct error *define_part(struct view *view, const char *name, const char *text)
{
    const struct {
        const char *name;
        const char **text;
    } parts[] = {
        { "about", &view->about },     { "by", &view->by },     { "where", &view->where },
        { "metrics", &view->metrics }, { "sort", &view->sort },
    };
    array_foreach (part, parts) {
        if (strcasecmp(part->name, name) == 0) {
            *part->text = text;
            return NULL;
        }
    }
    if (strcasecmp(name, "limit") != 0)
        return error_new("a view has no '%s'. It has about, by, where, metrics, sort and limit",
                         name);
    if (!text_to_unsigned(text, &view->limit))
        return error_new("a limit is a whole number of rows, not '%s'", text);
    return NULL;
}

static struct error *define_set_part(struct event_set *set, const char *name, const char *text)
{
    if (strcasecmp(name, "about") == 0)
        set->about = text;
    else if (strcasecmp(name, "events") == 0)
        set->events = text;
    else if (strcasecmp(name, "models") == 0)
        set->models = text;
    else if (strcasecmp(name, "metrics") == 0 && set->is_group)
        set->metrics = text;
    else
        return error_new("there is no '%s' here. A preset has about, events and models; a group "
                         "also has metrics",
                         name);
    return NULL;
}

static struct error *define_event(struct parser *parser, const char *name, const char *text)
{
    if (!is_name(name))
        return error_new("'%s' cannot be a name. Use letters, digits and _", name);
    if (has_formula(&parser->built_in->events, name))
        note_change(parser, "event", name);
    vec_push(&parser->settings->events,
             (struct formula){ name, text, parser->origin, .scope = parser->scope });
    return NULL;
}

// Outside quotes, a # begins a comment, and the no-break space that comes with text copied from a
// page is a space. Neither means anything in SQL.
static char *clean_line(char *line)
{
    char quote = '\0';
    char *at = line;
    for (; *at && (*at != '#' || quote); at++) {
        quote = quote_after(quote, *at);
        if (!quote && text_starts_with(at, NO_BREAK_SPACE))
            memset(at, ' ', strlen(NO_BREAK_SPACE));
    }
    *at = '\0';
    return text_trim(line);
}

static struct error *parse_line(struct parser *parser, char *line)
{
    if (!line[0] || line[0] == ';')
        return NULL;
    if (line[0] == '[')
        return parse_heading(parser, line);
    char *equals = strchr(line, '=');
    if (!equals)
        return error_new("expected NAME = VALUE, a [heading] or a # comment");
    *equals = '\0';
    const char *name = text_trim(line);
    const char *text = text_trim(equals + 1);
    if (!text[0])
        return error_new("'%s' has nothing after its =", name);
    if (parser->remedy) {
        vec_push(&parser->remedy->parts, (struct formula){ name, text, .origin = parser->origin });
        return NULL;
    }
    if (parser->view)
        return define_part(parser->view, name, text);
    if (parser->set)
        return define_set_part(parser->set, name, text);
    if (parser->has_events)
        return define_event(parser, name, text);
    if (parser->formulas)
        return define_formula(parser, name, text);
    return error_new("'%s' needs a heading above it: " HEADINGS, name);
}

static struct error *parse(struct parser *parser, const char *path, struct strbuf *contents)
{
    struct settings *settings = parser->settings;
    if (strlen(strbuf_text(contents)) != contents->count)
        return error_new("%s is not UTF-8 text; it may be UTF-16. Save it as UTF-8", path);
    for (char *at = contents->items; at && (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';
    AUTO_VEC struct string_vec lines = { 0 };
    text_split_lines(contents, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        parser->origin = arena_printf(&settings->arena, "%s:%zu", path, i + 1);
        char *line = clean_line(arena_strdup(&settings->arena, lines.items[i]));
        TRY(error_wrap(parse_line(parser, line), "%s", parser->origin));
    }
    return NULL;
}

struct error *settings_load_text(struct settings *settings, const char *built_in)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    strbuf_puts(&contents, built_in);
    static const struct settings none;
    AUTO(parser_deinit) struct parser parser = { settings, .built_in = &none };
    return parse(&parser, "built-in", &contents);
}

struct error *settings_load_built_in(struct settings *settings)
{
    TRY(settings_load_text(settings, built_in_settings));
    return settings_load_text(settings, counter_settings);
}

static struct error *load_file(struct settings *settings, const char *path, struct strset *notes)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    TRY(file_read(path, MIB, &contents));
    AUTO(settings_deinit) struct settings built_in = { 0 };
    TRY(settings_load_built_in(&built_in));
    AUTO(parser_deinit) struct parser parser = { settings, .built_in = &built_in };
    TRY(parse(&parser, path, &contents));
    AUTO(strbuf_deinit) struct strbuf changes = { 0 };
    text_add_list(&changes, &parser.changed, MOST_CHANGES_NAMED);
    if (changes.count)
        strset_printf(notes, "%s redefines the built-in %s.", path, strbuf_text(&changes));
    return NULL;
}

// A link must be the user's too, or someone else would choose which of their files is read.
static bool is_users_file(const char *path, struct strset *notes)
{
    struct stat file, link;
    if (stat(path, &file) < 0 || lstat(path, &link) < 0)
        return false;
    if (file.st_uid == getuid() && link.st_uid == getuid())
        return true;
    strset_printf(notes,
                  "%s is ignored, because another user owns it. If you trust it, replace it with a "
                  "copy of your own.",
                  path);
    return false;
}

// In the current folder or the nearest above it. The caller frees the path.
static char *find_project_file(struct strset *notes)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    while (folder) {
        AUTO_FREE char *path = path_resolve(folder, SETTINGS_NAME);
        if (is_users_file(path, notes))
            return take(&path);
        AUTO_FREE char *child = take(&folder);
        if (!text_equal(child, "/"))
            folder = path_folder(child);
    }
    return NULL;
}

struct error *settings_load(struct settings *settings, struct strset *notes)
{
    TRY(settings_load_built_in(settings));
    AUTO_FREE char *personal = getenv("HOME") ? path_resolve(getenv("HOME"), SETTINGS_NAME) : NULL;
    if (personal && is_users_file(personal, notes))
        TRY(load_file(settings, personal, notes));
    AUTO_FREE char *project = find_project_file(notes);
    return project && !text_equal(project, personal) ? load_file(settings, project, notes) : NULL;
}

struct error *settings_complete_view(const struct settings *settings, struct view *view)
{
    if (!view->name)
        return NULL;
    const struct view *named = find_view(settings, view->name);
    if (!named) {
        AUTO_VEC struct string_vec names = { 0 };
        vec_foreach (known, &settings->views)
            vec_push(&names, known->name);
        return error_suggest(error_usage("there is no view '%s'", view->name), view->name, &names);
    }
    view->about = named->about;
    view->by = view->by ?: named->by;
    *(view->where ? &view->also_where : &view->where) = named->where;
    view->metrics = view->metrics ?: named->metrics;
    view->sort = view->sort ?: named->sort;
    view->limit = view->limit ?: named->limit;
    return NULL;
}

struct error *settings_find_set(const struct settings *settings, const char *name, bool is_group,
                                const struct event_set **set)
{
    *set = find_set(settings, name, is_group);
    if (*set)
        return NULL;
    AUTO_VEC struct string_vec names = { 0 };
    vec_foreach (known, &settings->sets) {
        if (known->is_group == is_group)
            vec_push(&names, known->name);
    }
    return error_suggest(error_usage("there is no %s '%s'", is_group ? "group" : "preset", name),
                         name, &names);
}

static size_t item_length(const char *list)
{
    int depth = 0;
    char quote = '\0';
    size_t length = 0;
    for (; list[length] && (list[length] != ',' || depth > 0 || quote); length++) {
        char letter = list[length];
        quote = quote_after(quote, letter);
        if (!quote)
            depth += (letter == '(') - (letter == ')');
    }
    return length;
}

struct error *split_list(const char *list, struct arena *arena, struct string_vec *items)
{
    for (const char *rest = list;; rest++) {
        size_t length = item_length(rest);
        const char *item = text_trim(arena_strndup(arena, rest, length));
        if (!item[0])
            return error_usage("the list '%s' has an empty item", list);
        vec_push(items, item);
        rest += length;
        if (!*rest)
            return NULL;
    }
}
