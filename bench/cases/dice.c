// Two threads keep their generators and tallies in one cache line. Fix: a line for each player.
#include "case.h"

#include <pthread.h>
#include <stdint.h>

enum {
    PLAYERS = 2,
    THROWS = 50000000
};

struct player {
    uint32_t seed;
    uint32_t faces[6];
#ifdef FIXED
    char padding[36];
#endif
};

SEPARATE static unsigned throw_die(uint32_t *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    return (uint64_t)*seed * 6 >> 32;
}

static void *play(void *argument)
{
    struct player *player = argument;
    for (int i = 0; i < THROWS; i++)
        player->faces[throw_die(&player->seed)]++;
    return NULL;
}

int main(void)
{
    struct player *players = pages(PLAYERS * sizeof *players);
    pthread_t threads[PLAYERS];
    for (int i = 0; i < PLAYERS; i++) {
        players[i].seed = 17 + i;
        if (pthread_create(&threads[i], NULL, play, &players[i]))
            abort();
    }
    unsigned sixes = 0;
    for (int i = 0; i < PLAYERS; i++) {
        pthread_join(threads[i], NULL);
        sixes += players[i].faces[5];
    }
    printf("%u\n", sixes);
}
