// `grow` allocates pages and keeps them. `compare` compares keys that lie far apart.
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK = 4000,
    BLOCKS = 100000,
    KEYS = 1 << 20,
    KEY = 64
};

static void *volatile kept;

__attribute__((noinline)) static void grow(void)
{
    for (int i = 0; i < BLOCKS; i++)
        kept = malloc(BLOCK);
}

__attribute__((noinline)) static int compare(size_t length)
{
    char *keys = malloc((size_t)KEYS * KEY);
    memset(keys, 1, (size_t)KEYS * KEY);
    unsigned long at = 1;
    for (int i = 0; i < 8000000; i++) {
        at = at * 6364136223846793005 + 1;
        at += (unsigned long)memcmp(keys + (at >> 44) * KEY, keys, length);
    }
    free(keys);
    return at == 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "grow"))
        grow();
    else
        return compare(KEY / (size_t)argc);
    return 0;
}
