#include "try/words.h"

#include <ctype.h>

#include "base/strbuf.h"
#include "base/text.h"

static bool escapes_next(const char *at, char quote)
{
    return at[0] == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1])));
}

bool words_split(const char *text, struct arena *arena, struct string_vec *words)
{
    for (const char *at = text;;) {
        while (isspace((unsigned char)*at))
            at++;
        if (!*at)
            return true;
        AUTO(strbuf_deinit) struct strbuf word = { 0 };
        char quote = '\0';
        for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
            if (escapes_next(at, quote))
                strbuf_putc(&word, *++at);
            else if (quote ? *at == quote : *at == '\'' || *at == '"')
                quote = quote ? '\0' : *at;
            else
                strbuf_putc(&word, *at);
        }
        if (quote)
            return false;
        vec_push(words, arena_strdup(arena, strbuf_text(&word)));
    }
}

const char *words_join(const struct string_vec *words, struct arena *arena)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    vec_foreach (word, words)
        text_add_shell_word(&text, *word);
    return arena_strdup(arena, strbuf_text(&text));
}

void words_append(struct string_vec *words, const struct string_vec *more)
{
    vec_foreach (word, more)
        vec_push(words, *word);
}

bool words_contain(const struct string_vec *words, const char *word)
{
    vec_foreach (known, words) {
        if (text_equal(*known, word))
            return true;
    }
    return false;
}

void words_add(struct string_vec *words, const char *word)
{
    if (!words_contain(words, word))
        vec_push(words, word);
}

void words_for_shell(const char *command, struct string_vec *words)
{
    vec_push(words, "/bin/sh");
    vec_push(words, "-c");
    vec_push(words, command);
}

static const char **find_variable(const struct string_vec *env, const char *name)
{
    size_t length = strcspn(name, "=");
    vec_foreach (setting, env) {
        if (strncmp(*setting, name, length) == 0 && (*setting)[length] == '=')
            return setting;
    }
    return NULL;
}

const char *env_get(const struct string_vec *env, const char *name)
{
    const char **setting = find_variable(env, name);
    return setting ? strchr(*setting, '=') + 1 : NULL;
}

void env_put(struct string_vec *env, const char *setting)
{
    *(find_variable(env, setting) ?: vec_push(env, NULL)) = setting;
}

void env_extend(struct string_vec *env, const char *name, const char *separator, const char *value,
                struct arena *arena)
{
    const char *former = env_get(env, name) ?: "";
    env_put(env, arena_printf(arena, "%s=%s%s%s", name, former, former[0] ? separator : "", value));
}

const char *find_on_path(const char *name, struct arena *arena)
{
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? name : NULL;
    AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "/usr/bin:/bin");
    for (char *rest = folders; rest;) {
        const char *path = arena_printf(arena, "%s/%s", strsep(&rest, ":"), name);
        if (access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}
