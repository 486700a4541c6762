#include "binary/package.h"

#include <glob.h>

#include "base/file.h"
#include "base/text.h"

#define LIST_LIMIT (64 * MIB)

bool is_system_path(const char *path)
{
    static const char *const patterns[] = { "/usr/*", "/lib*/*", "/bin/*", "/sbin/*" };
    return text_matches_any(path, patterns, ARRAY_SIZE(patterns)) &&
           !text_starts_with(path, "/usr/local/") && !text_starts_with(path, "/usr/src/");
}

// /bin and /lib are links into /usr, and a package may list a file under either name.
static bool list_has(const char *list_path, const char *path)
{
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    strbuf_putc(&list, '\n');
    if (!succeeded(file_read(list_path, LIST_LIMIT, &list)))
        return false;
    const char *short_path = text_starts_with(path, "/usr/") ? path + strlen("/usr") : path;
    AUTO_FREE char *short_line = xasprintf("\n%s\n", short_path);
    AUTO_FREE char *long_line = xasprintf("\n/usr%s\n", short_path);
    return strstr(strbuf_text(&list), short_line) || strstr(strbuf_text(&list), long_line);
}

// A list is called PACKAGE.list or PACKAGE:ARCHITECTURE.list.
static char *package_of_list(const char *list_path)
{
    const char *name = path_base(list_path);
    return xstrndup(name, MIN(strcspn(name, ":"), strlen(name) - strlen(".list")));
}

static bool is_named_alike(const char *list_path, const char *path)
{
    const char *name = path_base(path);
    return strncmp(path_base(list_path), name, strcspn(name, ".-_0123456789")) == 0;
}

static char *search_lists(const glob_t *lists, const char *path, bool named_alike)
{
    for (size_t i = 0; i < lists->gl_pathc; i++) {
        const char *list_path = lists->gl_pathv[i];
        if (is_named_alike(list_path, path) == named_alike && list_has(list_path, path))
            return package_of_list(list_path);
    }
    return NULL;
}

char *package_owning(const char *info_folder, const char *path)
{
    AUTO_FREE char *pattern = xasprintf("%s/*.list", info_folder);
    AUTO(globfree) glob_t lists = { 0 };
    if (glob(pattern, GLOB_NOSORT, NULL, &lists) != 0)
        return NULL;
    // Reading every list takes 40 ms, and most files are named like their package.
    return search_lists(&lists, path, true) ?: search_lists(&lists, path, false);
}

char *package_of_debug_files(const char *package)
{
    // These predate automatic debug packages, and still keep their files in the main archive.
    static const char *const patterns[] = { "python3.*", "libpython3.*" };
    if (text_equal(package, "libc6"))
        return xstrdup("libc6-dbg");
    if (text_matches_any(package, patterns, ARRAY_SIZE(patterns)))
        return xasprintf("%.*s-dbg", (int)strcspn(package, "-"), package);
    return xasprintf("%s-dbgsym", package);
}
