#include "target/title.h"

#include "base/vec.h"

static char **shown;
static VEC(char *) copies;

char **title_init(char **argv)
{
    shown = argv;
    for (char **word = argv; *word; word++)
        vec_push(&copies, xstrdup(*word));
    vec_push(&copies, NULL);
    return copies.items;
}

void title_shorten(int count)
{
    for (char **word = shown + count; *word; word++)
        memset(*word, 0, strlen(*word));
}
