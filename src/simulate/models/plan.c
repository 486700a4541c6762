#include "simulate/models/plan.h"

#include <inttypes.h>

#include "base/text.h"
#include "runtime/guest/state.h"
#include "runtime/models/first_level.h"
#include "runtime/models/reuse.h"
#include "runtime/models/trace.h"
#include "simulate/models/geometry.h"

// Threads see each other's writes only as they drain, so for sharing they must drain often.
#define SHARING_TRACE_LIMIT 16

// In the order of their enums.
static const char *const model_names[] = {
    "cache", "branch", "tlb", "sharing", "locality", "calls"
};
static const char *const huge_page_names[] = { "auto", "none", "all" };
static const char *const answer_names[] = { "no", "yes" };

#define CHOOSE(option, given, names, choice) choose(option, given, names, ARRAY_SIZE(names), choice)

static struct error *choose(const char *option, const char *given, const char *const *names,
                            size_t count, uint32_t *choice)
{
    AUTO(strbuf_deinit) struct strbuf all = { 0 };
    for (*choice = 0; *choice < count; ++*choice) {
        if (text_equal(names[*choice], given))
            return NULL;
        strbuf_join(&all, *choice + 1 < count ? ", " : " or ", names[*choice]);
    }
    return error_usage("%s takes %s, not '%s'", option, strbuf_text(&all), given);
}

static struct error *parse_models(const char *list, uint32_t *models)
{
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy; rest;) {
        uint32_t model;
        TRY(CHOOSE("--models", text_trim(strsep(&rest, ",")), model_names, &model));
        *models |= 1u << model;
    }
    return NULL;
}

static struct error *apply_switch(const char *option, const char *given, enum model model,
                                  uint32_t *models)
{
    if (!given)
        return NULL;
    uint32_t is_on;
    TRY(CHOOSE(option, given, answer_names, &is_on));
    *models = is_on ? *models | model : *models & ~(uint32_t)model;
    return NULL;
}

static struct error *choose_models(const struct models_options *options, uint32_t *models)
{
    TRY(parse_models(options->models ?: "cache", models));
    bool needs_caches = *models & (MODEL_SHARING | MODEL_LOCALITY);
    if (needs_caches)
        *models |= MODEL_CACHE;
    array_foreach (shape, options->tlbs)
        *models |= *shape ? MODEL_TLB : 0;
    TRY(apply_switch("--cache-sim", options->cache_sim, MODEL_CACHE, models));
    TRY(apply_switch("--branch-sim", options->branch_sim, MODEL_BRANCH, models));
    if (needs_caches && !(*models & MODEL_CACHE))
        return error_usage("the sharing and locality models need the caches. Drop --cache-sim=no");
    return NULL;
}

static struct error *choose_cache(const char *given, enum cache_level level,
                                  struct models_plan *plan)
{
    struct level_shape *shape = &plan->config.caches[level];
    if (given && level == CACHE_L2 && text_equal(given, "none"))
        return NULL;
    if (given)
        return error_wrap(geometry_parse_cache(given, shape), "--%s=%s",
                          geometry_cache_names[level], given);
    if (!geometry_of_host(topology_of_host(), level, shape)) {
        *shape = geometry_typical_cache(level);
        plan->guessed_caches |= 1u << level;
    }
    return NULL;
}

static struct error *choose_tlb(const char *given, enum tlb_level level, struct models_plan *plan)
{
    struct level_shape *shape = &plan->config.tlbs[level];
    if (given)
        return error_wrap(geometry_parse_tlb(given, shape), "--%s=%s", geometry_tlb_names[level],
                          given);
    *shape = geometry_typical_tlb(level);
    plan->guessed_tlbs |= 1u << level;
    return NULL;
}

static struct error *check_models_fit(const struct models_config *config)
{
    struct level_shape d1 = config->caches[CACHE_D1];
    struct level_shape l2 = config->caches[CACHE_L2];
    if (config->models & MODEL_LOCALITY && d1.sets * d1.ways > REUSE_DEPTH)
        return error_usage("the locality model needs a D1 of at most %d lines, and this one has "
                           "%" PRIu32 ". Give a smaller --D1",
                           REUSE_DEPTH, d1.sets * d1.ways);
    if (config->models & MODEL_SHARING && l2.sets && l2.line_shift != d1.line_shift)
        return error_usage("the sharing model needs one line size in D1 and L2, not %u and %u. "
                           "Change --D1 or --L2, or give --L2=none",
                           1u << d1.line_shift, 1u << l2.line_shift);
    return NULL;
}

static bool suits_vectors(const struct models_config *config)
{
    for (size_t level = 0; level < CACHE_LEVELS; level++) {
        struct level_shape shape = config->caches[level];
        if (shape.sets && (shape.line_shift != VECTOR_LINE_SHIFT || shape.ways > MOST_VECTOR_WAYS))
            return false;
        if (level < CACHE_L2 && !powerof2(shape.sets))
            return false;
    }
    return (config->models & (MODEL_CACHE | MODEL_SHARING)) == MODEL_CACHE &&
           first_level_slots(config->caches) <= FIRST_LEVEL_MAX_SLOTS;
}

static enum drain_kind fastest_drain(const struct models_config *config, unsigned extensions)
{
    if (!suits_vectors(config) || !(extensions & EXTENSION_AVX2) || !(extensions & EXTENSION_BMI2))
        return DRAIN_PLAIN;
    return extensions & EXTENSION_AVX512 ? DRAIN_AVX512 : DRAIN_AVX2;
}

// The TLB model needs to see the hits too.
static bool can_translator_keep_i1(const struct models_config *config)
{
    struct level_shape shape = config->caches[CACHE_I1];
    return (config->models & MODELS_OF_FETCHES) == MODEL_CACHE && shape.ways <= GUEST_MAX_WAYS &&
           (uint64_t)shape.sets * shape.ways <= GUEST_MAX_RESIDENTS;
}

struct error *models_plan_init(const struct models_options *options, struct models_plan *plan)
{
    *plan = (struct models_plan){ 0 };
    struct models_config *config = &plan->config;
    TRY(choose_models(options, &config->models));
    for (enum cache_level level = 0; level < CACHE_LEVELS; level++)
        TRY(choose_cache(options->caches[level], level, plan));
    for (enum tlb_level level = 0; level < TLB_LEVELS; level++)
        TRY(choose_tlb(options->tlbs[level], level, plan));
    TRY(check_models_fit(config));

    uint32_t huge_pages;
    TRY(CHOOSE("--huge-pages", options->huge_pages ?: "auto", huge_page_names, &huge_pages));
    plan->huge_pages = huge_pages;
    plan->trace_limit = config->models & MODEL_SHARING ? SHARING_TRACE_LIMIT : TRACE_LIMIT;
    config->translator_keeps_i1 = can_translator_keep_i1(config);
    config->drain = fastest_drain(config, topology_of_host()->extensions);
    return NULL;
}
