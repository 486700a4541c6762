#include "unit.h"

#include <ftw.h>

void assert_ok(struct error *error)
{
    if (error)
        fail_msg("unexpected error: %s", error->message);
}

void assert_fails(struct error *error, const char *words)
{
    if (!error)
        fail_msg("expected an error about \"%s\"", words);
    else if (!strstr(error->message, words))
        fail_msg("expected \"%s\" in \"%s\"", words, error->message);
    error_destroy(error);
}

static char scratch_folder[] = "/tmp/payoff-unit-XXXXXX";

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                        struct FTW *position UNUSED)
{
    return remove(path);
}

static void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void enter_scratch_folder(void)
{
    if (!mkdtemp(scratch_folder) || chdir(scratch_folder) < 0)
        abort();
    setenv("HOME", scratch_folder, true);
    atexit(remove_scratch_folder);
}
