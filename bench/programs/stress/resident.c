// Keeps argv[1] GiB resident, and writes to all of it several times.
#include <stdio.h>
#include <stdlib.h>

#define WORDS_IN_PAGE 512

int main(int argc, char **argv)
{
    size_t count = (size_t)(argc > 1 ? atoi(argv[1]) : 1) << 27;
    unsigned long *words = calloc(count, sizeof *words);
    if (!words)
        abort();
    unsigned long sum = 0;
    for (int pass = 0; pass < 20; pass++) {
        for (size_t i = 0; i < count; i += WORDS_IN_PAGE)
            sum += words[i] += i + pass;
    }
    printf("%lx\n", sum);
    free(words);
    return 6;
}
