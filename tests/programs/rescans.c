// Searches that start from the beginning. In two the stretch grows; in `lookups` it stays.
#include <stdio.h>
#include <string.h>

#include "opaque.h"

enum {
    SEATS = 45000,
    WORDS = 300000,
    KEYS = 20000
};

static unsigned char taken[SEATS + 1];
static char text[2 * WORDS + 1];
static int keys[KEYS];

OPAQUE static int take_seat(int limit)
{
    int seat = 0;
    while (seat < limit && taken[seat])
        seat++;
    taken[seat] = 1;
    return seat;
}

OPAQUE static void append(char *end_of)
{
    memcpy(end_of + strlen(end_of), "ab", 3);
}

OPAQUE static int find(int key, int limit)
{
    int at = 0;
    while (at < limit && keys[at] != key)
        at++;
    return at;
}

int main(int argc, char **argv)
{
    const char *fault = argc > 1 ? argv[1] : "";
    long sum = 0;
    for (int i = 0; i < KEYS; i++)
        keys[i] = i;
    for (int i = 0; i < SEATS && strcmp(fault, "seats") == 0; i++)
        sum += take_seat(SEATS);
    for (int i = 0; i < WORDS && strcmp(fault, "appends") == 0; i++)
        append(text);
    for (long i = 0; i < 4L * KEYS && strcmp(fault, "lookups") == 0; i++)
        sum += find((int)(i * 7919 % KEYS), KEYS);
    printf("%ld\n", sum);
}
