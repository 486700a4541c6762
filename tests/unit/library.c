#include "library.h"

#include "base/file.h"
#include "unit.h"

struct library library_build(const char *source, const char *flags)
{
    struct library library = { .folder = xstrdup("/tmp/payoff-library-XXXXXX") };
    assert_non_null(mkdtemp(library.folder));
    library.path = xasprintf("%s/library.so", library.folder);

    AUTO_FREE char *command = xasprintf("gcc -g -O2 -shared -fPIC '%s/tests/programs/%s' -o %s %s",
                                        PAYOFF_SOURCE_DIR, source, library.path, flags);
    assert_int_equal(system(command), 0);
    return library;
}

void library_deinit(struct library *library)
{
    unlink(library->path);
    rmdir(library->folder);
    free(library->path);
    free(library->folder);
}

struct strbuf library_bytes(const struct library *library)
{
    struct strbuf bytes = { 0 };
    assert_ok(file_read(library->path, 16 * MIB, &bytes));
    return bytes;
}
