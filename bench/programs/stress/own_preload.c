// A user's LD_PRELOAD: counts the program's calls of malloc, and shows the variable at the end.
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);

static atomic_long blocks;

void *malloc(size_t size)
{
    blocks += size == 4096;
    return __libc_malloc(size);
}

// payoff inherits the variable too, and its own copy of this library has nothing to say.
static __attribute__((destructor)) void report(void)
{
    long count = blocks;
    if (strcmp(program_invocation_short_name, "threads") == 0)
        printf("%ld blocks under %s\n", count, getenv("LD_PRELOAD"));
}
