#include "workflow/try_remedies.h"

#include <math.h>

#include "base/suggest.h"
#include "base/text.h"
#include "run/tries.h"
#include "try/step_command.h"
#include "try/words.h"

// A remedy that scores less is not tried, and one that scores less than the second is not worth
// installing a package for.
#define LEAST_SCORE 0.04
#define PROMISING_SCORE 0.3

EMBED_FILE(built_in_remedies, "src/workflow/remedies.payoffrc");

static const char *const part_names[] = {
    "title", "flags", "link", "env",   "compiler", "preload", "guided",  "scope",
    "for",   "with",  "when", "needs", "assumes",  "group",   "package", "if_differs",
};

struct chooser {
    const struct settings *settings;
    const struct project *project;
    const struct symptoms *symptoms;
    struct arena *arena;
};

struct choice {
    const struct remedy_section *section;
    double score;
};

static const char *part(const struct remedy_section *section, const char *name)
{
    const char *text = NULL;
    vec_foreach (known, &section->parts) {
        if (strcasecmp(known->name, name) == 0)
            text = known->text;
    }
    return text;
}

// The list has been checked.
static void list_part(const struct remedy_section *section, const char *name, struct arena *arena,
                      struct string_vec *items)
{
    if (part(section, name))
        succeeded(split_list(part(section, name), arena, items));
}

static const struct remedy_section *find_section(const struct settings *settings, const char *name)
{
    vec_foreach (section, &settings->remedies) {
        if (strcasecmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

// "loops 0.5", or "loops" for a weight of 1. Gives the weight, or NAN.
static double split_weight(char *item)
{
    char *space = strchr(item, ' ');
    if (!space)
        return 1;
    *space = '\0';
    char *end;
    double weight = strtod(space + 1, &end);
    return *end || weight < 0 ? NAN : weight;
}

static unsigned tools_named(const char *name)
{
    unsigned tools = 0;
    for (enum tool tool = 0; tool < TOOL_NONE; tool++)
        tools |= text_equal(tool_compiler_name(tool), name) ? 1U << tool : 0;
    return tools;
}

static struct error *check_item(const struct settings *settings, const char *name, const char *item)
{
    AUTO_FREE char *copy = xstrdup(item);
    if (strcasecmp(name, "when") == 0 && isnan(split_weight(copy)))
        return error_new("'%s' should be a symptom and its weight, such as 'loops 0.5'", item);
    if (strcasecmp(name, "for") == 0 && !tools_named(item))
        return error_new("'%s' is none of gcc, clang, gfortran and rustc", item);
    bool is_remedy = strcasecmp(name, "with") == 0 || strcasecmp(name, "if_differs") == 0;
    if (is_remedy && !find_section(settings, item))
        return error_new("there is no remedy '%s'", item);
    return NULL;
}

static struct error *check_part(struct settings *settings, const struct formula *given)
{
    static const char *const lists[] = { "when", "for", "with", "if_differs", "needs" };
    struct string_vec names = { (const char **)part_names, .count = ARRAY_SIZE(part_names) };
    AUTO_VEC struct string_vec items = { 0 };
    bool is_known = false;
    array_foreach (name, part_names)
        is_known |= strcasecmp(*name, given->name) == 0;
    if (!is_known)
        return error_suggest(error_new("a remedy has no '%s'", given->name), given->name, &names);
    array_foreach (list, lists) {
        if (strcasecmp(*list, given->name) == 0)
            TRY(split_list(given->text, &settings->arena, &items));
    }
    vec_foreach (item, &items)
        TRY(check_item(settings, given->name, *item));

    bool is_env = strcasecmp(given->name, "env") == 0;
    bool has_words =
        is_env || strcasecmp(given->name, "flags") == 0 || strcasecmp(given->name, "link") == 0;
    if (has_words && !words_split(given->text, &settings->arena, &items))
        return error_new("a quote is left open");
    vec_foreach (item, &items) {
        if (is_env && !strchr(*item, '='))
            return error_new("'%s' should be NAME=VALUE", *item);
    }
    if (strcasecmp(given->name, "compiler") == 0 && !text_equal(given->text, "gcc") &&
        !text_equal(given->text, "clang"))
        return error_new("the compiler is gcc or clang, not '%s'", given->text);
    return NULL;
}

static bool changes_build(const struct remedy_section *section)
{
    return part(section, "flags") || part(section, "link") || part(section, "compiler") ||
           text_equal(part(section, "guided"), "yes");
}

struct error *remedies_load(struct settings *settings, struct strset *notes)
{
    TRY(settings_load_text(settings, built_in_remedies));
    TRY(settings_load(settings, notes));
    vec_foreach (section, &settings->remedies) {
        vec_foreach (given, &section->parts)
            TRY(error_wrap(check_part(settings, given), "%s", given->origin));
        if (section->parts.count && !changes_build(section) && !part(section, "env") &&
            !part(section, "preload"))
            return error_new("%s: this remedy changes nothing. Give it flags, link, env, preload, "
                             "compiler or guided",
                             section->origin);
    }
    return NULL;
}

// One of the user's that says nothing of when it helps is tried early.
static double score_of(const struct chooser *chooser, const struct remedy_section *section)
{
    AUTO_VEC struct string_vec items = { 0 };
    list_part(section, "needs", chooser->arena, &items);
    vec_foreach (need, &items) {
        if (symptoms_share(chooser->symptoms, *need) <= 0)
            return 0;
    }
    items.count = 0;
    list_part(section, "when", chooser->arena, &items);
    double score = !items.count && section->parts.count ? 1.5 : 0;
    vec_foreach (item, &items) {
        double weight = split_weight((char *)*item);
        score += weight * symptoms_share(chooser->symptoms, *item);
    }
    return score;
}

static unsigned tools_of(const struct chooser *chooser, const struct remedy_section *section)
{
    AUTO_VEC struct string_vec names = { 0 };
    list_part(section, "for", chooser->arena, &names);
    unsigned tools = names.count ? 0 : EVERY_TOOL;
    vec_foreach (name, &names)
        tools |= tools_named(*name);
    return tools;
}

// Of several optimisation levels, the last counts.
static bool is_in_force(const struct step *step, const char *flag)
{
    if (step->tool == TOOL_CARGO)
        return text_equal(flag, "-Copt-level=3") && text_equal(cargo_profile(step), "release");
    const char *last = NULL;
    vec_foreach (word, &step->argv) {
        if (text_equal(*word, flag) ||
            (text_starts_with(flag, "-O") && text_starts_with(*word, "-O")))
            last = *word;
    }
    return text_equal(last, flag);
}

// The tools of the hot steps that lack any of the flags, or with none of all the hot steps.
static unsigned tools_lacking(const struct chooser *chooser, const char *flags)
{
    AUTO_VEC struct string_vec words = { 0 };
    words_split(flags ?: "", chooser->arena, &words);
    unsigned tools = 0;
    vec_foreach (step, &chooser->project->build.steps) {
        bool lacks = !words.count;
        vec_foreach (word, &words)
            lacks |= !is_in_force(step, *word);
        if (lacks && project_applies(chooser->project, &(struct remedy){ 0 }, step))
            tools |= 1U << step->tool;
    }
    return tools;
}

static const char *find_library(const char *name, struct arena *arena)
{
    if (strchr(name, '/'))
        return access(name, R_OK) == 0 ? name : NULL;
    char *folders =
        arena_printf(arena, "%s:/usr/local/lib:/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/lib",
                     getenv("LD_LIBRARY_PATH") ?: "");
    while (folders) {
        const char *folder = strsep(&folders, ":");
        const char *path = arena_printf(arena, "%s/%s", folder, name);
        if (folder[0] == '/' && access(path, R_OK) == 0)
            return path;
    }
    return NULL;
}

static bool is_installed(const struct chooser *chooser, const struct remedy_section *section)
{
    const char *compiler = part(section, "compiler");
    const char *library = part(section, "preload");
    return (!compiler || find_on_path(compiler, chooser->arena)) &&
           (!library || find_library(library, chooser->arena));
}

static bool fits_build(const struct chooser *chooser, const struct remedy_section *section)
{
    const unsigned c_tools = 1U << TOOL_GCC | 1U << TOOL_CLANG;
    unsigned tools = tools_lacking(chooser, part(section, "flags"));
    if (part(section, "compiler"))
        return tools & c_tools & ~tools_named(part(section, "compiler"));
    AUTO_VEC struct string_vec partners = { 0 };
    list_part(section, "with", chooser->arena, &partners);
    vec_foreach (name, &partners) {
        const struct remedy_section *partner = find_section(chooser->settings, *name);
        if (part(partner, "compiler") && (tools & c_tools) && is_installed(chooser, partner))
            tools |= tools_named(part(partner, "compiler"));
    }
    return !changes_build(section) || (tools & tools_of(chooser, section));
}

static const char *fill_in(const struct chooser *chooser, const char *setting)
{
    unsigned cores = chooser->symptoms->cores;
    const struct {
        const char *name;
        unsigned value;
    } blanks[] = { { "{cores}", cores }, { "{half}", MAX(cores / 2, 1) } };
    array_foreach (blank, blanks) {
        const char *at = strstr(setting, blank->name);
        if (at)
            setting = arena_printf(chooser->arena, "%.*s%u%s", (int)(at - setting), setting,
                                   blank->value, at + strlen(blank->name));
    }
    return setting;
}

static struct remedy remedy_of(const struct chooser *chooser, const struct remedy_section *section)
{
    const char *library = part(section, "preload");
    struct remedy remedy = {
        .name = section->name,
        .option = "--remedy",
        .title = part(section, "title"),
        .compiler = part(section, "compiler"),
        .preload = library ? find_library(library, chooser->arena) : NULL,
        .is_guided = text_equal(part(section, "guided"), "yes"),
        .is_global = text_equal(part(section, "scope"), "all") || part(section, "compiler"),
        .tools = tools_of(chooser, section),
        .assumes = part(section, "assumes"),
        .group = part(section, "group"),
    };
    if (!remedy.title && (library || remedy.compiler || remedy.is_guided))
        remedy.title = section->name;
    words_split(part(section, "flags") ?: "", chooser->arena, &remedy.flags);
    words_split(part(section, "link") ?: "", chooser->arena, &remedy.link_flags);
    words_split(part(section, "env") ?: "", chooser->arena, &remedy.env);
    vec_foreach (setting, &remedy.env)
        *setting = fill_in(chooser, *setting);
    return remedy;
}

struct error *remedies_check_name(const struct settings *settings, const char *name)
{
    const struct remedy_section *found = find_section(settings, name);
    if (found && found->parts.count)
        return NULL;
    AUTO_VEC struct string_vec names = { 0 };
    vec_foreach (section, &settings->remedies) {
        if (section->parts.count)
            vec_push(&names, section->name);
    }
    return error_suggest(error_usage("there is no remedy '%s'", name), name, &names);
}

struct error *remedies_add_named(const struct settings *settings, const struct project *project,
                                 const struct symptoms *symptoms, const char *name,
                                 struct remedy_vec *remedies)
{
    struct chooser chooser = { settings, project, symptoms, &project->scratch->arena };
    const struct remedy_section *section = find_section(settings, name);
    if (changes_build(section) && !project->build.command)
        return error_usage("the remedy %s changes the build. Say how the program is built, with "
                           "--build CMD",
                           name);
    if (!is_installed(&chooser, section))
        return error_new("%s is not installed. Install the package %s", name,
                         part(section, "package") ?: "that has it");
    vec_push(remedies, remedy_of(&chooser, section));
    return NULL;
}

remedy_set remedies_named(const struct remedy_vec *remedies, const struct string_vec *names)
{
    remedy_set set = 0;
    vec_foreach (remedy, remedies) {
        vec_foreach (name, names)
            set |= strcasecmp(remedy->name, *name) == 0 ? remedy_bit(remedies, remedy) : 0;
    }
    return set;
}

static remedy_set set_of(const struct chooser *chooser, const struct remedy_vec *remedies,
                         const struct remedy *remedy, const char *name)
{
    AUTO_VEC struct string_vec names = { 0 };
    list_part(find_section(chooser->settings, remedy->name), name, chooser->arena, &names);
    return remedies_named(remedies, &names);
}

static int by_score(const void *left, const void *right)
{
    const struct choice *a = left;
    const struct choice *b = right;
    return COMPARE(b->score, a->score) ?: COMPARE(a->section, b->section);
}

static void note_missing(const struct chooser *chooser, const struct string_vec *packages)
{
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    text_add_list(&names, packages, SIZE_MAX);
    if (packages->count)
        strset_printf(&chooser->project->scratch->notes,
                      "The profile suggests more that is not installed here. To have it tried, "
                      "install %s (as Debian and Ubuntu name it).",
                      strbuf_text(&names));
}

void remedies_choose(const struct settings *settings, const struct project *project,
                     const struct symptoms *symptoms, size_t spare, struct remedy_vec *remedies)
{
    struct chooser chooser = { settings, project, symptoms, &project->scratch->arena };
    AUTO_VEC VEC(struct choice) choices = { 0 };
    AUTO_VEC struct string_vec packages = { 0 };
    vec_foreach (section, &settings->remedies) {
        double score = score_of(&chooser, section);
        if (score <= (symptoms->suspects_all ? 0 : LEAST_SCORE) || !fits_build(&chooser, section))
            continue;
        if (is_installed(&chooser, section))
            vec_push(&choices, (struct choice){ section, score });
        else if (score >= PROMISING_SCORE)
            words_add(&packages, part(section, "package") ?: section->name);
    }
    note_missing(&chooser, &packages);
    vec_sort(&choices, by_score);
    for (size_t i = 0; i < MIN(choices.count, MOST_REMEDIES - spare); i++)
        vec_push(remedies, remedy_of(&chooser, choices.items[i].section))->promise =
            choices.items[i].score;
    vec_foreach (remedy, remedies) {
        remedy->with = set_of(&chooser, remedies, remedy, "with");
        remedy->if_differs = set_of(&chooser, remedies, remedy, "if_differs");
    }
}

// The flag of a known remedy that assumes as much.
static const char *known_form(const char *flag)
{
    static const char *const forms[][2] = {
        { "-Ofast", "-ffast-math" },
        { "-funsafe-math-optimizations", "-fassociative-math" },
        { "-march=x86-64", "" },
        { "-march=*", "-march=native" },
        { "-m[abf][vm][xia]*", "-march=native" }, // -mavx2, -mbmi, -mfma
        { "-ms[se]e[34]*", "-march=native" },
        { "*target-cpu=*", "-march=native" },
        { "*target-feature=*", "-march=native" },
    };
    array_foreach (form, forms) {
        if (text_matches_any(flag, *form, 1))
            return (*form)[1];
    }
    return flag;
}

static void add_assumptions(const struct settings *settings, const struct string_vec *flags,
                            struct arena *arena, struct strbuf *text)
{
    vec_foreach (section, &settings->remedies) {
        AUTO_VEC struct string_vec known = { 0 };
        words_split(part(section, "flags") ?: "", arena, &known);
        bool is_given = false;
        vec_foreach (flag, flags)
            is_given |= known.count && text_equal(known_form(*flag), known.items[0]);
        if (is_given && part(section, "assumes"))
            strbuf_join(text, TRY_ASSUMPTION_SEPARATOR, part(section, "assumes"));
    }
}

// A flag assumes as much where the user has turned its remedy off.
const char *remedies_assumed_by(const struct settings *settings, const struct string_vec *flags,
                                struct arena *arena)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    AUTO(settings_deinit) struct settings built_in = { 0 };
    if (succeeded(settings_load_text(&built_in, built_in_remedies)))
        add_assumptions(&built_in, flags, arena, &text);
    add_assumptions(settings, flags, arena, &text);
    return text.count ? arena_strdup(arena, strbuf_text(&text)) : NULL;
}
