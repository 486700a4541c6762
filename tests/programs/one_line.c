// Two blocks of different types come from one line, and so are one object.
#include <stdlib.h>

#include "require.h"

#define RECORDS 4096
#define NUMBERS (16 * RECORDS)

struct record {
    double first;
    double rest[15];
};

__attribute__((noinline)) static void use_records(volatile struct record *records)
{
    for (int i = 0; i < RECORDS; i++)
        records[i].first += 1;
}

__attribute__((noinline)) static void use_numbers(volatile double *numbers)
{
    for (int i = 0; i < NUMBERS; i += 16)
        numbers[i] += 1;
}

int main(void)
{
    void *blocks[] = { calloc(RECORDS, sizeof(struct record)), calloc(NUMBERS, sizeof(double)) };
    REQUIRE(blocks[0] && blocks[1]);
    for (int round = 0; round < 20000; round++) {
        use_records(blocks[0]);
        use_numbers(blocks[1]);
    }
    free(blocks[0]);
    free(blocks[1]);
    return 0;
}
