#include "pmu/encode.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/suggest.h"
#include "base/text.h"
#include "pmu/generic_names.h"
#include "pmu/vendor_names.h"

#define DEEPEST_ALIAS 8
#define MOST_TERMS 64
#define NO_COUNTERS "this machine shows no hardware counters, as is usual in a virtual one"

struct encoder {
    const struct event_vocabulary *vocabulary;
    const struct pmus *pmus;
    const struct pmu *core;
    struct event_code_vec *codes;
    unsigned depth;
    struct arena arena;
};

static struct error *lacking(struct error *error)
{
    error->errnum = ENODEV;
    return error;
}

static bool is_in_scope(const struct encoder *encoder, const char *scope)
{
    AUTO_FREE char *patterns = xstrdup(scope ?: "*");
    for (char *rest = patterns; rest;) {
        const char *pattern = strsep(&rest, " \t");
        if (fnmatch(pattern, encoder->pmus->processor, FNM_EXTMATCH | FNM_CASEFOLD) == 0 ||
            (encoder->core && strcasecmp(pattern, encoder->core->name) == 0))
            return true;
    }
    return false;
}

// `is_known` tells of a definition for any processor.
static const struct event_alias *find_alias(const struct encoder *encoder, const char *name,
                                            bool *is_known)
{
    const struct event_alias *found = NULL;
    vec_foreach (alias, &encoder->vocabulary->aliases) {
        if (strcasecmp(alias->name, name) != 0)
            continue;
        *is_known = true;
        if (is_in_scope(encoder, alias->scope))
            found = alias;
    }
    return found;
}

static struct error *encode(struct encoder *encoder, const struct event_spec *spec,
                            uint64_t weight);

static struct error *encode_sum(struct encoder *encoder, const char *sum, uint64_t weight)
{
    if (encoder->depth == DEEPEST_ALIAS || encoder->codes->count > MOST_TERMS)
        return error_usage("this event is defined in terms of itself, or of too many others");
    encoder->depth++;
    for (char *rest = arena_strdup(&encoder->arena, sum); rest;) {
        char *term = strsep(&rest, "+");
        unsigned factor = 1;
        if (strchr(term, '*') &&
            (!text_to_unsigned(text_trim(strsep(&term, "*")), &factor) || !factor))
            return error_usage("a weight is a whole number before its event, as in 2 * r04c7");
        struct event_spec spec;
        TRY(event_spec_parse(term, &encoder->arena, &spec));
        if (spec.in_user || spec.in_kernel || spec.precision)
            return error_usage("modifiers go where an event is used, not where it is defined");
        TRY(encode(encoder, &spec, weight * factor));
    }
    encoder->depth--;
    return NULL;
}

static struct error *encode_alias(struct encoder *encoder, const struct event_alias *alias,
                                  uint64_t weight)
{
    if (alias && strcasecmp(alias->text, "none") != 0) {
        bool is_outermost = !encoder->depth;
        struct error *error = encode_sum(encoder, alias->text, weight);
        return error && error->errnum != ENODEV && is_outermost
                   ? error_wrap(error, "%s", alias->origin)
                   : error;
    }
    if (!encoder->core)
        return lacking(error_new(NO_COUNTERS));
    return lacking(
        error_new("payoff knows no code for it on %s; one can be given under [events] "
                  "in .payoffrc",
                  encoder->core->cpu_list ? encoder->core->name : encoder->pmus->processor));
}

// The unit `cpu` also stands for each kind of core on a hybrid processor.
static struct error *encode_on_unit(const struct encoder *encoder, const struct event_spec *spec,
                                    struct event_code *code)
{
    const struct pmu *pmu =
        text_equal(spec->base, "cpu") ? encoder->core : pmus_find(encoder->pmus, spec->base);
    if (!pmu)
        return lacking(encoder->core ? error_new("this machine has no unit %s", spec->base)
                                     : error_new(NO_COUNTERS));
    code->attr.type = pmu->type;
    code->core = pmu->is_core ? pmu : NULL;
    code->is_ibs = text_starts_with(pmu->name, "ibs_");
    for (size_t i = 0; i < spec->term_count; i++) {
        if (code->is_ibs && text_equal(spec->terms[i], "memory_only")) {
            code->is_memory_only = true;
            continue;
        }
        struct error *error = pmu_apply_term(encoder->pmus, pmu, spec->terms[i], &code->attr);
        if (error)
            return encoder->depth ? lacking(error) : error;
    }
    return NULL;
}

static bool encode_raw(const char *name, struct perf_event_attr *attr)
{
    AUTO_FREE char *digits = xasprintf("%s%s", text_starts_with(name, "r0x") ? "" : "0x", name + 1);
    uint64_t config;
    if (name[0] != 'r' || !event_number_parse(digits, &config))
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = config;
    return true;
}

static struct error *no_such_event(const struct encoder *encoder, const char *name)
{
    if (!encoder->core && strpbrk(name, ":._"))
        return lacking(error_new(NO_COUNTERS));
    AUTO_VEC struct string_vec names = { 0 };
    generic_names_list(&names);
    vec_foreach (alias, &encoder->vocabulary->aliases) {
        bool is_known;
        if (find_alias(encoder, alias->name, &is_known) == alias)
            vec_push(&names, alias->name);
    }
    return error_suggest(error_usage("there is no event '%s'", name), name, &names);
}

static struct error *encode_vendor_name(const struct encoder *encoder, const char *name,
                                        struct perf_event_attr *attr)
{
    struct vendor_code code;
    AUTO_PTR(error_destroy) struct error *error = vendor_name_encode(name, &code);
    if (error)
        return error->errnum == ENOENT ? no_such_event(encoder, name) : take(&error);
    if (code.type == PERF_TYPE_RAW && encoder->core && encoder->core->type != code.type)
        return lacking(error_new("libpfm4 has no code for it on %s", encoder->core->name));
    attr->type = code.type;
    attr->config = code.config;
    attr->config1 = code.config1;
    attr->config2 = code.config2;
    return NULL;
}

static struct error *encode_by_name(const struct encoder *encoder, const char *name,
                                    struct event_code *code)
{
    const struct pmu *core = encoder->core;
    struct perf_event_attr *attr = &code->attr;
    bool is_perfs = generic_name_encode(name, attr);
    if (!is_perfs && core && pmu_has_event(encoder->pmus, core, name)) {
        attr->type = PERF_TYPE_RAW;
        TRY(pmu_apply_term(encoder->pmus, core, name, attr));
    } else if (!is_perfs && !encode_raw(name, attr)) {
        TRY(encode_vendor_name(encoder, name, attr));
    }
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    if (!is_generic && attr->type != PERF_TYPE_RAW)
        return NULL;
    if (!core)
        return lacking(error_new(NO_COUNTERS));
    code->core = core;
    if (!is_generic)
        attr->type = core->type;
    else if (core->cpu_list)
        attr->config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
    return NULL;
}

static bool names_unit(const struct encoder *encoder, const struct event_spec *spec)
{
    return spec->term_count || (spec->terms && (pmus_find(encoder->pmus, spec->base) ||
                                                text_starts_with(spec->base, "ibs_")));
}

static struct error *encode(struct encoder *encoder, const struct event_spec *spec, uint64_t weight)
{
    size_t first = encoder->codes->count;
    bool is_alias = false;
    const struct event_alias *alias = find_alias(encoder, spec->base, &is_alias);
    struct event_code code = { .weight = weight };
    if (is_alias && !spec->term_count) {
        TRY(encode_alias(encoder, alias, weight));
    } else {
        TRY(names_unit(encoder, spec) ? encode_on_unit(encoder, spec, &code)
                                      : encode_by_name(encoder, spec->base, &code));
        vec_push(encoder->codes, code);
    }
    for (size_t i = first; spec->period && i < encoder->codes->count; i++)
        encoder->codes->items[i].attr.sample_period = spec->period;
    return NULL;
}

struct error *event_encode(const struct event_vocabulary *vocabulary, const struct event_spec *spec,
                           const struct pmu *core, struct event_code_vec *codes)
{
    struct encoder encoder = { vocabulary, &vocabulary->pmus, core, .codes = codes };
    struct error *error = encode(&encoder, spec, 1);
    arena_deinit(&encoder.arena);
    return error;
}
