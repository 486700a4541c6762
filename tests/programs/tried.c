// Claims a time that follows from its macros and variables, so that `payoff try --time` has an
// exact answer. It also writes result.txt, and removes the files that it is given.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

double library_cost(void);

int main(int argc, char **argv)
{
    double cost = 8;
    double answer = 1.0 / 3;
#ifdef LIBRARY
    cost *= library_cost();
#endif
#ifdef HALF
    cost /= 2;
#endif
#ifdef THIRD
    cost /= 3;
#endif
#ifdef SLOW
    cost *= 2;
#endif
#ifdef ROUNDED
    cost /= 1.5;
    answer += 1e-9;
#endif
#ifdef WRONG
    cost /= 100;
    answer += 1e-3;
#endif
#ifdef WORDS
    cost /= strcmp(WORDS, "it's two") == 0 ? 5 : 1;
#endif
#ifdef BROKEN
#error this does not build
#endif
#ifdef CRASH
    abort();
#endif
#ifdef HANG
    pause();
#endif
    if (getenv("QUICK"))
        cost /= 4;
    for (int i = 1; i < argc; i++) {
        if (unlink(argv[i]) < 0)
            return 3;
    }
    FILE *result = fopen("result.txt", "w");
    fprintf(result, "%s\n", getenv("RESULT") ?: "good");
    printf("answer %.12f\ntook %.2f s\n", answer, cost);
    return fclose(result);
}
