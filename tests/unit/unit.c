#include "unit.h"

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
