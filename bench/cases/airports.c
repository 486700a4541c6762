// Floyd-Warshall whose inner loop goes down a column of fares. Fix: swap the two inner loops.
#include "case.h"

enum {
    AIRPORTS = 3000
};

static inline int cheaper(int a, int b)
{
    return a < b ? a : b;
}

SEPARATE static void allow_stop(int (*fare)[AIRPORTS], int stop)
{
#ifdef FIXED
    for (int from = 0; from < AIRPORTS; from++)
        for (int to = 0; to < AIRPORTS; to++)
#else
    for (int to = 0; to < AIRPORTS; to++)
        for (int from = 0; from < AIRPORTS; from++)
#endif
            fare[from][to] = cheaper(fare[from][to], fare[from][stop] + fare[stop][to]);
}

int main(void)
{
    enum {
        HUBS = 13
    };
    int(*fare)[AIRPORTS] = pages(AIRPORTS * sizeof *fare);
    for (int from = 0; from < AIRPORTS; from++)
        for (int to = 0; to < AIRPORTS; to++)
            fare[from][to] = from == to ? 0 : 20 + rand() % 900;
    for (int stop = 0; stop < HUBS; stop++)
        allow_stop(fare, stop);
    long total = 0;
    for (int to = 0; to < AIRPORTS; to++)
        total += fare[7][to];
    printf("%ld\n", total);
}
