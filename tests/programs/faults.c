// One fault at a time, named by the argument. Each runs for the same CPU time on any machine.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

enum {
    COUNT = 1000
};

// Not static, or the compiler would drop work whose results nothing reads.
double input[COUNT + 1];
double output[COUNT];
unsigned long keys[COUNT];
static volatile double some_real = 3;
static volatile unsigned long some_integer = 1000003;

KEEP static void powers(void)
{
    for (int i = 0; i < COUNT; i++)
        output[i] = pow(input[i], some_real); // the call of pow
}

KEEP static void scratch_blocks(void)
{
    for (int i = 0; i < COUNT; i++) {
        void *volatile block = malloc(40); // the call of malloc
        free(block);
    }
}

KEEP static void quotients(void)
{
    double divisor = some_real;
    for (int i = 0; i < COUNT; i++) // the loop of quotients
        output[i] = input[i] / divisor / divisor / divisor;
}

KEEP static void remainders(void)
{
    unsigned long modulus = some_integer;
    for (int i = 0; i < COUNT; i++)
        keys[i] = (keys[i] * 6364136223846793005 + 1) % modulus;
}

KEEP static void evaluate(double *to, const double *from, int count)
{
    for (int i = 0; i < count; i++) { // the loop of the polynomial
        double x = from[i];
        to[i] = (((0.5 * x + 1.25) * x - 2) * x + 3) * x + 7;
    }
}

static void polynomial(void)
{
    evaluate(output, input, COUNT);
}

KEEP static unsigned long mix(unsigned long key)
{
    return (key ^ (key >> 7)) * 31 + 5;
}

KEEP static void tiny_calls(void)
{
    for (int i = 0; i < COUNT; i++)
        keys[i] = mix(keys[i]); // the call of mix
}

// Nothing to mend: the loop does as little as a loop can.
KEEP static void counting(void)
{
    for (int i = 0; i < COUNT; i++)
        __asm__ volatile("");
}

static const struct {
    const char *name;
    void (*run)(void);
} faults[] = {
    { "powers", powers },         { "scratch_blocks", scratch_blocks },
    { "quotients", quotients },   { "remainders", remainders },
    { "polynomial", polynomial }, { "tiny_calls", tiny_calls },
    { "counting", counting },
};

static void repeat(void (*run)(void), double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        for (int i = 0; i < 200; i++)
            run();
    }
}

// Usage: faults NAME SECONDS...
int main(int argc, char **argv)
{
    for (int i = 0; i <= COUNT; i++)
        input[i] = 1.5 + i;
    for (int word = 1; word + 1 < argc; word += 2) {
        for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
            if (strcmp(faults[i].name, argv[word]) == 0)
                repeat(faults[i].run, strtod(argv[word + 1], NULL));
        }
    }
    return 0;
}
