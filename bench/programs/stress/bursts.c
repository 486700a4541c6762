// For argv[1] seconds, works for a few milliseconds in each and sleeps for the rest.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
    int seconds = argc > 1 ? atoi(argv[1]) : 1;
    unsigned long value = 1;
    int short_sleeps = 0;
    for (int second = 0; second < seconds; second++) {
        for (int i = 0; i < 5000000; i++)
            value = value * 6364136223846793005 + (value >> 60);
        short_sleeps += nanosleep(&(struct timespec){ .tv_sec = 1 }, NULL) != 0;
    }
    printf("%lx, with %d sleeps cut short\n", value, short_sleeps);
    return 5;
}
