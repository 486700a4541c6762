// strlen() in a loop's condition measures the string again for each letter. Fix: measure it once.
#include "case.h"

enum {
    STRANDS = 64,
    BASES = 600
};

static const char partner[256] = { ['A'] = 'T', ['C'] = 'G', ['G'] = 'C', ['T'] = 'A' };

SEPARATE static void complement(const char *strand, char *opposite)
{
#ifdef FIXED
    size_t length = strlen(strand);
    for (size_t i = 0; i < length; i++)
#else
    for (size_t i = 0; i < strlen(strand); i++)
#endif
        opposite[i] = partner[(unsigned char)strand[i]];
}

int main(void)
{
    char(*strands)[BASES + 1] = pages(STRANDS * sizeof *strands);
    char *opposite = pages(BASES + 1);
    for (int strand = 0; strand < STRANDS; strand++)
        for (int i = 0; i < BASES; i++)
            strands[strand][i] = "ACGT"[rand() % 4];
    unsigned long checksum = 0;
    for (int round = 0; round < 250000; round++) {
        complement(strands[round % STRANDS], opposite);
        checksum += opposite[round % BASES];
    }
    printf("%lu\n", checksum);
}
