// Nothing to fix: full-width vectors compare strips of pixels that stay in the first cache.
#include "case.h"

#include <limits.h>
#include <stdint.h>

enum {
    WIDTH = 256,
    STRIP_ROWS = 16,
    WINDOW_ROWS = 64,
    STRIP = WIDTH * STRIP_ROWS
};

static int difference(const uint8_t *a, const uint8_t *b)
{
    int total = 0;
#pragma GCC unroll 8
    for (int i = 0; i < STRIP; i++)
        total += abs(a[i] - b[i]);
    return total;
}

// Finds the row of the window at which the strip fits best.
SEPARATE static int best_shift(const uint8_t *strip, const uint8_t *window)
{
    int best = 0, least = INT_MAX;
    for (int row = 0; row + STRIP_ROWS <= WINDOW_ROWS; row++) {
        int cost = difference(strip, window + row * WIDTH);
        if (cost < least) {
            least = cost;
            best = row;
        }
    }
    return best;
}

int main(void)
{
    uint8_t *window = pages(WIDTH * WINDOW_ROWS), *strip = pages(STRIP);
    for (unsigned i = 0; i < WIDTH * WINDOW_ROWS; i++)
        window[i] = i * i * 2654435761u >> 24;
    memcpy(strip, window + 21 * WIDTH, STRIP);
    long total = 0;
    for (int frame = 0; frame < 500000; frame++) {
        strip[frame % STRIP] ^= 1;
        total += best_shift(strip, window);
    }
    printf("%ld\n", total);
}
