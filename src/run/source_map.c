#include "run/source_map.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "run/rows.h"
#include "run/source_trust.h"

struct error *source_map_check(const struct string_vec *rules)
{
    vec_foreach (rule, rules) {
        if (!strchr(*rule, '=') || **rule == '=')
            return error_usage("--source-map needs OLD=NEW, two folders, not '%s'", *rule);
    }
    return NULL;
}

// Gives the rule's NEW, and in `rest` what follows its OLD in the path.
static const char *find_rule(const struct string_vec *rules, const char *path, const char **rest)
{
    vec_foreach (rule, rules) {
        const char *equals = strchr(*rule, '=');
        size_t length = (size_t)(equals - *rule);
        while (length && (*rule)[length - 1] == '/')
            length--;
        if (strncmp(path, *rule, length) == 0 && (path[length] == '/' || !path[length])) {
            *rest = path + length;
            return equals + 1;
        }
    }
    *rest = path;
    return NULL;
}

const char *source_map_folder(const struct string_vec *rules, const char *path)
{
    const char *rest;
    return find_rule(rules, path, &rest);
}

char *source_map_apply(const struct string_vec *rules, const char *path)
{
    const char *rest;
    const char *folder = find_rule(rules, path, &rest);
    return xasprintf("%s%s", folder ?: "", rest);
}

struct error *source_text_read(const char *path, struct source_text *text)
{
    TRY(file_read(path, SOURCE_SIZE_LIMIT, &text->contents));
    text->digest = source_digest(&text->contents);
    text_split_lines(&text->contents, &text->lines);
    return NULL;
}

void source_text_deinit(struct source_text *text)
{
    strbuf_deinit(&text->contents);
    vec_deinit(&text->lines);
    free(take(&text->digest));
}

int64_t source_modified(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return RUN_UNKNOWN;
    return (int64_t)timespec_to_ns(status.st_mtim);
}
