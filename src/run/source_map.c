#include "run/source_map.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "run/rows.h"

struct error *source_map_check(const struct string_vec *rules)
{
    vec_foreach (rule, rules) {
        if (!strchr(*rule, '=') || **rule == '=')
            return error_usage("--source-map needs OLD=NEW, two folders, not '%s'", *rule);
    }
    return NULL;
}

char *source_map_apply(const struct string_vec *rules, const char *path)
{
    vec_foreach (rule, rules) {
        const char *equals = strchr(*rule, '=');
        size_t length = (size_t)(equals - *rule);
        while (length && (*rule)[length - 1] == '/')
            length--;
        if (strncmp(path, *rule, length) == 0 && (path[length] == '/' || !path[length]))
            return xasprintf("%s%s", equals + 1, path + length);
    }
    return xstrdup(path);
}

struct error *source_text_read(const char *path, struct source_text *text)
{
    TRY(file_read(path, SOURCE_SIZE_LIMIT, &text->contents));
    text_split_lines(&text->contents, &text->lines);
    return NULL;
}

void source_text_deinit(struct source_text *text)
{
    strbuf_deinit(&text->contents);
    vec_deinit(&text->lines);
}

int64_t source_modified(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return RUN_UNKNOWN;
    return (int64_t)timespec_to_ns(status.st_mtim);
}
