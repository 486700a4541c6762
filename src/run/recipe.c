#include "run/recipe.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"

static const struct {
    const char *name;
    const char *title;
} changes[CHANGE_COUNT] = {
    [CHANGE_CTRL] = { "CTRL", "loop control only" },
    [CHANGE_LS] = { "LS", "loads and stores only" },
    [CHANGE_FP] = { "FP", "no loads or stores" },
    [CHANGE_DL1] = { "DL1", "data in L1" },
    [CHANGE_DROP] = { "DROP", "no moving accesses" },
    [CHANGE_UNIT] = { "UNIT", "consecutive addresses" },
    [CHANGE_PACKED] = { "PACKED", "only the bytes it uses, side by side" },
    [CHANGE_ALIGNED] = { "ALIGNED", "aligned accesses" },
    [CHANGE_PREFETCH] = { "PREFETCH", "prefetches" },
    [CHANGE_NO_DIV] = { "NO_DIV", "no division or root" },
    [CHANGE_NO_RECUR] = { "NO_RECUR", "no wait on the last iteration" },
    [CHANGE_NO_STORES] = { "NO_STORES", "no stores" },
    [CHANGE_S2L] = { "S2L", "stores made loads" },
    [CHANGE_ALONE] = { "ALONE", "the other threads waiting" },
    [CHANGE_FTZ] = { "FTZ", "subnormals flushed to zero" },
    [CHANGE_HUGE] = { "HUGE", "huge pages" },
    [CHANGE_PRESSURE] = { "PRESSURE", "other cores streaming memory" },
};

#define GROUP_CHANGES \
    (WITH(DL1) | WITH(DROP) | WITH(UNIT) | WITH(PACKED) | WITH(ALIGNED) | WITH(PREFETCH))

// Each of these says where accesses go, or whether they happen at all.
#define RIVAL_CHANGES \
    (WITH(CTRL) | WITH(FP) | WITH(DL1) | WITH(DROP) | WITH(UNIT) | WITH(PACKED) | WITH(ALIGNED))

static char *join_names(struct recipe recipe, const char *separator)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (unsigned change = 0; change < CHANGE_COUNT; change++) {
        if (!(recipe.changes & 1U << change))
            continue;
        strbuf_printf(&text, "%s%s", text.count ? separator : "", changes[change].name);
        if (recipe.group && (GROUP_CHANGES & 1U << change))
            strbuf_printf(&text, ":%u", recipe.group);
    }
    return xstrdup(text.count ? strbuf_text(&text) : "REF");
}

char *recipe_name(struct recipe recipe)
{
    return join_names(recipe, "+");
}

char *recipe_title(const char *name)
{
    struct recipe recipe;
    if (!succeeded(recipe_parse(name, &recipe)))
        return xstrdup(name);
    struct strbuf title = { 0 };
    for (unsigned change = 0; change < CHANGE_COUNT; change++) {
        if (recipe.changes & 1U << change)
            strbuf_join(&title, " and ", changes[change].title);
        if (recipe.group && (recipe.changes & GROUP_CHANGES & 1U << change))
            strbuf_printf(&title, " for group %u", recipe.group);
    }
    return title.count ? strbuf_take(&title) : xstrdup("unchanged");
}

static struct error *parse_group(const char *number, unsigned change, struct recipe *recipe)
{
    if (!(GROUP_CHANGES & 1U << change))
        return error_usage("%s applies to the whole loop. Drop ':%s'", changes[change].name,
                           number);
    unsigned group;
    if (!text_to_unsigned(number, &group) || !group)
        return error_usage("'%s' is no access group. payoff loops numbers them from 1", number);
    if (recipe->group && recipe->group != group)
        return error_usage("one variant can name only one access group");
    recipe->group = group;
    return NULL;
}

static struct error *parse_change(char *text, struct recipe *recipe)
{
    const char *name = text_trim(strsep(&text, ":"));
    if (strcasecmp(name, "REF") == 0 && !text)
        return NULL;
    for (unsigned change = 0; change < CHANGE_COUNT; change++) {
        if (strcasecmp(name, changes[change].name) == 0) {
            recipe->changes |= 1U << change;
            return text ? parse_group(text, change, recipe) : NULL;
        }
    }
    AUTO_FREE char *known = join_names((struct recipe){ .changes = ~0U }, ", ");
    return error_usage("there is no variant '%s'. Join any of these with +: %s", name, known);
}

struct error *recipe_parse(const char *text, struct recipe *recipe)
{
    *recipe = (struct recipe){ 0 };
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;)
        TRY(error_wrap(parse_change(strsep(&rest, "+"), recipe), "--variant %s", text));

    struct recipe rivals = { .changes = recipe->changes & RIVAL_CHANGES };
    if (__builtin_popcount(rivals.changes) < 2)
        return NULL;
    AUTO_FREE char *both = join_names(rivals, " and ");
    return error_usage("--variant %s: %s change the same accesses. Ask for each by itself", text,
                       both);
}

// The usual interval for a median, from the quartiles.
double variant_error(const struct run_variant *variant)
{
    return 1.58 * (2 * variant->spread) / sqrt(MAX(variant->rounds, 1));
}
