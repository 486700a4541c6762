// Forks twice, into the background and at once, and there works for the given seconds of CPU time.
// It writes "done" when it has.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void serve(double seconds)
{
    while (clock() < seconds * CLOCKS_PER_SEC) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    }
}

int main(int argc, char **argv)
{
    if (argc < 2 || fork())
        return 3;
    setsid();
    if (fork())
        return 0;
    printf("ready %d\n", getpid());
    fflush(stdout);
    serve(atof(argv[1]));
    puts("done");
}
