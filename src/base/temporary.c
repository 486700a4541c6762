#include "base/temporary.h"

#include <ftw.h>

#include "base/text.h"

#define MOST_FDS 8

struct error *temporary_folder_init(struct temporary_folder *folder)
{
    const char *place = text_from_environment("TMPDIR") ?: "/tmp";
    AUTO_FREE char *path = xasprintf("%s/payoff.XXXXXX", place);
    if (!mkdtemp(path))
        return error_advise(error_errno("cannot make a folder in %s", place),
                            "Set TMPDIR to a folder that you can write to");
    folder->path = take(&path);
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

void temporary_folder_deinit(struct temporary_folder *folder)
{
    if (folder->path)
        nftw(folder->path, remove_entry, MOST_FDS, FTW_DEPTH | FTW_PHYS);
    free(take(&folder->path));
}
