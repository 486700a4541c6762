// Functions begin in one group for each name. Each kind of detail in turn then splits the groups
// whose members differ in it, and joins their names. So a name is no longer than it has to be.
#include "run/namesakes.h"

#include "base/file.h"
#include "base/strbuf.h"

#define MOST_ALIASES_IN_NAME 2

enum detail {
    DETAIL_SIGNATURE,
    DETAIL_USER_FILE, // the only one that tells modules apart: two builds differ in the others
    DETAIL_FILE,
    DETAIL_PATH,
    DETAIL_LINE,
    DETAIL_COUNT,
};

struct pair {
    uint64_t group;
    uint64_t value;
};

MAP_TYPE(pair_map, struct pair, uint64_t);

struct member {
    uint32_t group;
    uint32_t details; // a bit for each that its full name needs
};

static const char *source_path(const struct run *run, const struct run_function *function)
{
    return run->files.items[function->file].path ?: function->unit;
}

// 0 if it is not known.
static uint64_t detail_value(struct run *run, const struct run_function *function,
                             enum detail detail)
{
    const char *path = source_path(run, function);
    if (detail == DETAIL_SIGNATURE)
        return (uintptr_t)function->signature;
    if (detail == DETAIL_LINE)
        return function->line;
    if (!path || (detail == DETAIL_USER_FILE && !run->files.items[function->file].is_user))
        return 0;
    return (uintptr_t)strset_intern(&run->strings, detail == DETAIL_PATH ? path : path_base(path));
}

static void find_splits(struct run *run, const struct member *members, enum detail detail,
                        bool *is_split)
{
    AUTO(pair_map_deinit) struct pair_map firsts = { 0 };
    run_foreach (function, &run->functions) {
        uint32_t group = members[run_id(&run->functions, function)].group;
        uint64_t value = detail_value(run, function, detail);
        if (detail == DETAIL_USER_FILE && !value)
            continue;
        struct pair scope = { group, detail == DETAIL_USER_FILE ? 0 : function->module };
        bool is_new;
        uint64_t *first = pair_map_get(&firsts, scope, &is_new);
        if (is_new)
            *first = value;
        is_split[group] |= *first != value;
    }
}

static void split_groups(struct run *run, struct member *members, enum detail detail)
{
    AUTO_FREE bool *is_split = new_array(bool, run->functions.count);
    find_splits(run, members, detail, is_split);
    AUTO(pair_map_deinit) struct pair_map groups = { 0 };
    run_foreach (function, &run->functions) {
        struct member *member = &members[run_id(&run->functions, function)];
        uint64_t value = is_split[member->group] ? detail_value(run, function, detail) : 0;
        member->group = pair_map_position(&groups, (struct pair){ member->group, value });
        member->details |= (uint32_t)(value != 0) << detail;
    }
}

static void add_aliases(const char *aliases, struct strbuf *name)
{
    size_t count = 0;
    for (const char *end = aliases; *end; aliases = end + 1) {
        end = strchrnul(aliases, '\n');
        if (count++ < MOST_ALIASES_IN_NAME)
            strbuf_printf(name, "%s%.*s", count > 1 ? ", " : " (or ", (int)(end - aliases),
                          aliases);
    }
    if (count > MOST_ALIASES_IN_NAME)
        strbuf_printf(name, ", %zu more", count - MOST_ALIASES_IN_NAME);
    if (count)
        strbuf_putc(name, ')');
}

static const char *spell(struct run *run, const struct run_function *function, uint32_t details)
{
    if (!details && !function->aliases)
        return function->name;
    AUTO(strbuf_deinit) struct strbuf name = { 0 };
    strbuf_puts(&name, function->name);
    if (details & 1 << DETAIL_SIGNATURE)
        strbuf_puts(&name, function->signature);
    if (details >> DETAIL_USER_FILE) {
        const char *path = source_path(run, function) ?: "";
        strbuf_printf(&name, " (%s", details & 1 << DETAIL_PATH ? path : path_base(path));
        if (details & 1 << DETAIL_LINE)
            strbuf_printf(&name, ":%u", function->line);
        strbuf_putc(&name, ')');
    }
    if (function->aliases)
        add_aliases(function->aliases, &name);
    return strset_intern(&run->strings, strbuf_text(&name));
}

void namesakes_resolve(struct run *run)
{
    AUTO_FREE struct member *members = new_array(struct member, run->functions.count);
    AUTO(id_map_deinit) struct id_map names = { 0 };
    for (size_t id = 1; id < run->functions.count; id++)
        members[id].group = id_map_position(&names, (uintptr_t)run->functions.items[id].name);
    for (enum detail detail = 0; detail < DETAIL_COUNT && names.count + 1 < run->functions.count;
         detail++)
        split_groups(run, members, detail);

    AUTO(pair_map_deinit) struct pair_map firsts = { 0 };
    run_foreach (function, &run->functions) {
        uint32_t id = run_id(&run->functions, function);
        function->full_name = spell(run, function, members[id].details);
        run->has_full_names |= function->full_name != function->name;
        const char *module = strset_intern(&run->strings, run_module_name(run, function->module));
        struct pair identity = { (uintptr_t)module, (uintptr_t)function->full_name };
        uint64_t *first = pair_map_get(&firsts, identity, NULL);
        function->identity = (uint32_t)(*first = *first ?: id);
    }
}
