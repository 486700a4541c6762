// Loops for the experiments. The first argument names one, which runs for about a second.
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

#define KERNEL __attribute__((noipa))
#define SECONDS 1.0

enum {
    N = 1000,
    ROWS = 1500,
    NODES = 1 << 18
};

static _Alignas(4096) double in[N + 8], out[N + 8];
static int grid[ROWS][ROWS];
static int order[NODES];
static struct node {
    struct node *next;
    long value[7];
} nodes[NODES];

KERNEL static void divide(double by)
{
    for (int i = 0; i < N; i++)
        out[i] = in[i] / by;
}

// On a shared core, a load and a store can take as long as one division, but not as four.
KERNEL static void quotient(double by)
{
    for (int i = 0; i < N; i++)
        out[i] = in[i] / by / by / by / by;
}

KERNEL static void sum(double start)
{
    for (int i = 0; i < N; i++)
        start = start * 0.5 + in[i];
    out[0] = start;
}

// The test for a negative root is a branch on the data that always goes one way.
KERNEL static void roots(double scale)
{
    for (int i = 0; i < N; i++)
        out[i] = sqrt(in[i] * scale);
}

KERNEL static void extended(double by)
{
    for (int i = 0; i < N; i++)
        out[i] = (double)((long double)in[i] / by);
}

KERNEL static void faint(double gain)
{
    for (int i = 0; i < N; i++)
        out[i] = in[i] * (gain * 1e-320);
}

// The counter lives in memory.
KERNEL static void spilt(double gain)
{
    for (volatile int i = 0; i < N; i++)
        out[i] = in[i] * gain;
}

KERNEL static void columns(double amount)
{
    for (int column = 0; column < ROWS; column++) {
        for (int row = 0; row < ROWS; row++)
            grid[row][column] += (int)amount;
    }
}

KERNEL static void tall_columns(double amount)
{
    int *cells = (int *)grid;
    for (int column = 0; column < 36; column++) {
        for (int cell = column; cell < ROWS * ROWS; cell += 36)
            cells[cell] += (int)amount;
    }
}

KERNEL static void gather(double start)
{
    long total = (long)start;
    for (int i = 0; i < NODES; i++)
        total += nodes[order[i]].value[0];
    out[0] = (double)total;
}

KERNEL static void chase(double start)
{
    long total = (long)start;
    for (const struct node *node = &nodes[order[0]]; node; node = node->next)
        total += node->value[0];
    out[0] = (double)total;
}

KERNEL static void filter(double limit)
{
    int kept = 0;
    for (int i = 0; i < NODES; i++) {
        if (order[i] & (int)limit)
            ((volatile int *)grid)[kept++] = i;
    }
}

KERNEL static long triple(long seed)
{
    for (int i = 0; i < N; i++)
        seed = seed * 3 + order[i];
    return seed;
}

// Any variant that changes the result makes the program crash.
KERNEL static void checked(double seed)
{
    static long expected;
    long result = triple((long)seed);
    if (expected && result != expected)
        *(volatile int *)16 = 1;
    expected = result;
}

KERNEL static void nothing(void)
{
}

KERNEL static void calls(double seed)
{
    for (int i = 0; i < N; i++) {
        out[i] = in[i] / seed / (seed + i) / (seed - i) / (in[i] + i);
        nothing();
    }
}

// Each step's address comes from the last, but the table is tiny.
KERNEL static void automaton(double seed)
{
    unsigned state = (unsigned)seed;
    for (int i = 0; i < N; i++)
        state = (unsigned)order[(state + (unsigned)i) % 256];
    out[0] = state;
}

// Every other call jumps into the middle of the loop.
KERNEL static void side_door(double seed)
{
    static _Thread_local unsigned turn;
    long i = 0;
    double value = seed;
    if (turn++ % 2)
        goto middle;
    do {
        value = in[i] / seed;
    middle:
        out[i] = value / (value + seed) / (value - seed) + value * value * in[i] * seed;
    } while (++i < N);
}

static void *divide_batch(void *unused)
{
    for (int pass = 0; pass < 1000; pass++)
        divide(2);
    return unused;
}

// As real programs do between batches.
static void batches(double unused)
{
    (void)unused;
    pthread_t thread;
    FILE *file = fopen("/proc/self/exe", "r");
    if (fgetc(file) == 0x7f && pthread_create(&thread, NULL, divide_batch, NULL) == 0)
        pthread_join(thread, NULL);
    fclose(file);
}

// A call that no copy is let make.
static void signals(double by)
{
    for (int pass = 0; pass < 50; pass++)
        divide(by);
    kill(getpid(), 0);
}

static double cells[200][200];
static volatile int shifts[2] = { 1, -1 };

KERNEL static void relax(int shift)
{
    for (int row = 1; row < 200; row++) {
        for (int column = 1; column < 199; column++)
            cells[row][column] = cells[row - 1][column + shift] * 0.5 + 1;
    }
}

// Each cell needs one that a swap of the loops would leave for later.
static void slanted(double unused)
{
    (void)unused;
    relax(shifts[0]);
}

static void upright(double unused)
{
    (void)unused;
    relax(shifts[1]);
}

KERNEL static void halve(double *to, const double *from)
{
    for (int i = 0; i < N; i++)
        to[i] = from[i] * 0.5 + 1;
}

static void overlapping(double unused)
{
    (void)unused;
    halve(out + 3, out);
}

static const struct kernel {
    const char *name;
    void (*run)(double);
    long passes; // between looks at the clock: about 20 ms
} kernels[] = {
    { "divide", divide, 12000 },
    { "sum", sum, 8000 },
    { "quotient", quotient, 3000 },
    { "roots", roots, 6000 },
    { "extended", extended, 6000 },
    { "faint", faint, 4000 },
    { "spilt", spilt, 12000 },
    { "columns", columns, 3 },
    { "tall_columns", tall_columns, 3 },
    { "gather", gather, 12 },
    { "chase", chase, 1 },
    { "filter", filter, 9 },
    { "checked", checked, 30000 },
    { "calls", calls, 1400 },
    { "side_door", side_door, 4000 },
    { "automaton", automaton, 8000 },
    { "batches", batches, 10 },
    { "signals", signals, 200 },
    { "slanted", slanted, 500 },
    { "upright", upright, 500 },
    { "overlapping", overlapping, 10000 },
};

static void *repeat(void *argument)
{
    const struct kernel *kernel = argument;
    while ((kernel->run == batches ? (double)clock() / CLOCKS_PER_SEC : thread_seconds()) <
           SECONDS) {
        for (long pass = 0; pass < kernel->passes; pass++)
            kernel->run(2);
    }
    return NULL;
}

static void prepare(void)
{
    for (int i = 0; i < N; i++)
        in[i] = i + 0.5;
    for (int i = 0; i < NODES; i++) {
        int other = (int)(random() % (i + 1));
        order[i] = order[other];
        order[other] = i;
    }
    for (int i = 0; i + 1 < NODES; i++)
        nodes[order[i]].next = &nodes[order[i + 1]];
}

// Each pass of columns() adds the same to every cell.
static int count_uneven_cells(void)
{
    int count = 0;
    for (int row = 0; row < ROWS; row++)
        count += grid[row][row] != grid[0][0];
    return count;
}

// Each further argument adds a thread.
int main(int argc, char **argv)
{
    const struct kernel *kernel = kernels;
    while (strcmp(kernel->name, argv[1]) != 0)
        kernel++;
    prepare();
    pthread_t others[argc];
    for (int i = 2; i < argc; i++)
        pthread_create(&others[i], NULL, repeat, (void *)kernel);
    repeat((void *)kernel);
    for (int i = 2; i < argc; i++)
        pthread_join(others[i], NULL);
    printf("%g %d\n", out[7], count_uneven_cells());
    return 0;
}
