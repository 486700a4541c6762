#include "try/remedy.h"

#include "base/strbuf.h"
#include "base/text.h"
#include "try/words.h"

void remedies_deinit(struct remedy_vec *remedies)
{
    vec_foreach (remedy, remedies) {
        vec_deinit(&remedy->flags);
        vec_deinit(&remedy->link_flags);
        vec_deinit(&remedy->env);
    }
    vec_deinit(remedies);
}

void remedy_set_environment(const struct remedy *remedy, struct string_vec *env,
                            struct arena *arena)
{
    vec_foreach (setting, &remedy->env) {
        if (text_starts_with(*setting, "GLIBC_TUNABLES="))
            env_extend(env, "GLIBC_TUNABLES", ":", strchr(*setting, '=') + 1, arena);
        else
            env_put(env, *setting);
    }
    if (remedy->preload)
        env_extend(env, "LD_PRELOAD", ":", remedy->preload, arena);
}

remedy_set remedies_for_build(const struct remedy_vec *remedies, remedy_set set)
{
    remedy_set found = 0;
    remedy_foreach (remedy, remedies, set) {
        if (remedy->flags.count || remedy->link_flags.count || remedy->compiler || remedy->patch ||
            remedy->is_guided)
            found |= remedy_bit(remedies, remedy);
    }
    return found;
}

remedy_set remedies_merge(const struct remedy_vec *remedies, remedy_set set, remedy_set added)
{
    remedy_foreach (newcomer, remedies, added) {
        remedy_foreach (member, remedies, set) {
            if (newcomer->group && text_equal(newcomer->group, member->group))
                set &= ~remedy_bit(remedies, member);
        }
    }
    return set | added;
}

void remedies_list_flags(const struct remedy_vec *remedies, remedy_set set, unsigned tools,
                         struct string_vec *flags)
{
    // The level comes first, as people write it.
    for (int pass = 0; pass < 2; pass++) {
        remedy_foreach (remedy, remedies, set) {
            bool is_level = remedy->flags.count && text_starts_with(remedy->flags.items[0], "-O");
            if ((remedy->tools & tools) && is_level == (pass == 0))
                words_append(flags, &remedy->flags);
        }
    }
}

void remedies_list_assumptions(const struct remedy_vec *remedies, remedy_set set,
                               struct arena *arena, struct string_vec *assumptions)
{
    remedy_foreach (remedy, remedies, set) {
        for (char *rest = remedy->assumes ? arena_strdup(arena, remedy->assumes) : NULL; rest;)
            words_add(assumptions, text_trim(strsep(&rest, ";")));
    }
}

const char *remedies_describe(const struct remedy_vec *remedies, remedy_set set,
                              struct arena *arena)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    AUTO_VEC struct string_vec words = { 0 };
    remedy_set untitled = set;
    remedy_foreach (remedy, remedies, set) {
        if (remedy->title) {
            strbuf_join(&text, ", ", remedy->title);
            untitled &= ~remedy_bit(remedies, remedy);
        }
    }
    remedies_list_flags(remedies, untitled, EVERY_TOOL, &words);
    remedy_foreach (remedy, remedies, untitled) {
        words_append(&words, &remedy->link_flags);
        words_append(&words, &remedy->env);
    }
    if (words.count)
        strbuf_join(&text, ", ", words_join(&words, arena));
    return arena_strdup(arena, strbuf_text(&text));
}

const char *remedies_kind(const struct remedy_vec *remedies, remedy_set set)
{
    const char *kind = remedies_for_build(remedies, set) ? "flags" : "environment";
    remedy_foreach (remedy, remedies, set) {
        if (remedy->patch || remedy->command)
            return remedy->patch ? "patch" : "command";
        if (remedy->compiler)
            kind = "compiler";
    }
    return kind;
}
