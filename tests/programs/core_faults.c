// Loops that the core limits, each in one way. Usage: core_faults NAME
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#define COUNT 1000
#define ROW 250
#define RECORDS 300

// Not static, or the compiler would drop work whose results nothing reads.
double input[COUNT], output[COUNT];
struct {
    double value, others[5];
} records[RECORDS];

KEEP static void product(double *to, const double *from, long count)
{
    double result = 1;
    for (long i = 0; i < count; i++) // the loop of product
        result *= from[i];
    *to = result;
}

KEEP static void checked(double *to, const double *from, long count)
{
    for (long i = 0; i < count; i++) { // the loop of checked
        if (from[i] < 0)
            abort();
        to[i] = (from[i] * 0.5 + 2) * from[i] + 3;
    }
}

KEEP static void reloaded(double *to, const double *from, long count)
{
    for (long i = 1; i < count; i++) { // the loop of reloaded
        to[i] = to[i - 1] + from[i];
        __asm__ volatile("" ::: "memory");
    }
}

KEEP static void recurrence(double *to, const double *from, long count)
{
    double state = 0;
    for (long i = 0; i < count; i++)
        to[i] = state = 0.5 * state + from[i];
}

KEEP static void rows(double *to, const double *from, long count)
{
    for (long row = 0; row < count / ROW; row++) {
        double state = 0;
        for (long i = 0; i < ROW; i++) // the loop of rows
            state = 0.5 * state + from[row * ROW + i];
        to[row] = state;
    }
}

KEEP static void resumed_rows(double *to, const double *from, long count)
{
    for (long row = 0; row < count / ROW; row++) {
        double state = to[row];
        for (long i = 0; i < ROW; i++)
            state = 0.5 * state + from[row * ROW + i];
        to[row] = state;
    }
}

KEEP static void series(double *to, const double *from, long count)
{
    for (long point = 0; point < count / ROW; point++) {
        double x = from[point] - 0.5, sum = 0;
        for (long i = 0; i < ROW; i++)
            sum = sum * x + from[i];
        to[point] = sum;
    }
}

KEEP static void fixed_point(double *to, const double *from, long count)
{
    double x = 0.5;
    for (long step = 0; step < count / ROW; step++) {
        double sum = 0;
        for (long i = 0; i < ROW; i++)
            sum = sum * x + from[i];
        to[step] = x = sum / 8;
    }
}

KEEP static void one_long_row(double *to, const double *from, long count)
{
    double state = 0;
    for (long row = 0; row < count / ROW; row++) {
        for (long i = 0; i < ROW; i++)
            state = 0.5 * state + from[row * ROW + i];
        to[row] = state;
    }
}

KEEP static void clipped(double *to, const double *from, long count)
{
    for (long i = 0; i < count; i++) { // the loop of clipped
        if (from[i] > 0)
            to[i] = (from[i] * 0.5 + 2) * from[i] + 3;
    }
}

KEEP static void carried(double *to, const double *from, long count)
{
    int carry = 0;
    for (long i = 0; i < count; i++) {
        to[i] = from[i] * 5 + carry;
        carry = 0;
        if (to[i] > 1) {
            to[i] = to[i] * 0.5 - 1;
            carry = 1;
        }
    }
}

KEEP static void two_ends(double *to, const double *from, long count)
{
    const double *end = from + count;
    double *last = output + COUNT;
    while (from < end && to < last) { // the loop of two_ends
        double x = *from++;
        *to++ = (((0.5 * x + 1.25) * x - 2) * x + 3) * x + 7;
    }
}

KEEP static void quotients(double *to, const double *from, long count)
{
    double divisor = (double)count / 7;
    for (long i = 0; i < count; i++) // the loop of quotients
        to[i] = from[i] / divisor / divisor;
}

KEEP static void polynomial(double *to, const double *from, long count)
{
    for (long i = 0; i < count; i++) // the loop of polynomial
        to[i] = (((0.5 * from[i] + 1.25) * from[i] - 2) * from[i] + 3) * from[i] + 7;
}

KEEP static void one_divisor(double *to, const double *from, long count)
{
    for (long i = 0; i + 6 < count; i += 6) {
        double depth = from[i] + 1;
        to[i] = from[i + 1] / depth;
        to[i + 1] = from[i + 2] / depth;
        to[i + 2] = from[i + 3] / depth;
    }
}

KEEP static void three_divisors(double *to, const double *from, long count)
{
    for (long i = 0; i + 6 < count; i += 6) {
        double depth = from[i] + 1;
        to[i] = depth / from[i + 1];
        to[i + 1] = depth / from[i + 2];
        to[i + 2] = depth / from[i + 3];
    }
}

KEEP static void search(double *to, const double *from, long count)
{
    double limit = (double)count;
    long i = 0;
    while (i < count && from[i] < limit)
        i++;
    *to = (double)i;
}

// Nothing but the value that it seeks says where the data end.
KEEP static void open_search(double *to, const double *from, long count)
{
    double last = from[count - 1];
    long i = 0;
    while (from[i] < last)
        i++;
    *to = (double)i;
}

// Sorts by insertion, in groups of five.
KEEP static void little_sorts(double *to, const double *from, long count)
{
    static unsigned long seed = 1;
    for (long i = 0; i < count; i++) {
        seed = seed * 6364136223846793005 + 1;
        double value = *from * (double)(seed >> 40);
        long first = i - i % 5, at = i;
        for (; at > first && to[at - 1] > value; at--)
            to[at] = to[at - 1];
        to[at] = value;
    }
}

// Each copy of the inner loop has only a part of the outer one's time.
KEEP static void brief_pair(double *to, const double *from, long count)
{
    long width = count / 333;
    for (long i = 0; i < count - 2 * width; i++) {
        double left = 0, right = 0;
        for (long j = 0; j < width; j++)
            left += from[i + j];
        __asm__ volatile("" : "+r"(width));
        for (long j = 0; j < width; j++)
            right += from[i + width + j];
        to[i] = left / right / (double)(i + 1);
    }
}

// The next two use too little of each record for vectors to help.
KEEP static void unfused(double *to, const double *from, long count)
{
    double scale = *to + 0.25, offset = *from;
    for (long i = 0; i < count * RECORDS / COUNT; i++) // the loop of unfused
        records[i].value = (records[i].value * scale + offset) * scale + offset;
}

KEEP static void tiny(double *to, const double *from, long count)
{
    double value = *to + *from;
    for (long i = 0; i < count * RECORDS / COUNT; i++) // the loop of tiny
        records[i].value = value;
}

static const struct {
    const char *name;
    void (*run)(double *to, const double *from, long count);
} loops[] = {
    { "product", product },
    { "reloaded", reloaded },
    { "recurrence", recurrence },
    { "quotients", quotients },
    { "polynomial", polynomial },
    { "unfused", unfused },
    { "tiny", tiny },
    { "checked", checked },
    { "rows", rows },
    { "one_long_row", one_long_row },
    { "clipped", clipped },
    { "two_ends", two_ends },
    { "carried", carried },
    { "resumed_rows", resumed_rows },
    { "series", series },
    { "fixed_point", fixed_point },
    { "one_divisor", one_divisor },
    { "three_divisors", three_divisors },
    { "search", search },
    { "little_sorts", little_sorts },
    { "brief_pair", brief_pair },
    { "open_search", open_search },
};

int main(int argc, char **argv)
{
    for (int i = 0; i < COUNT; i++)
        input[i] = 1 + i * 1e-7;
    for (size_t i = 0; argc == 2 && i < sizeof loops / sizeof *loops; i++) {
        while (!strcmp(loops[i].name, argv[1]) && thread_seconds() < 0.3) {
            for (int round = 0; round < 1000; round++)
                loops[i].run(output, input, COUNT);
        }
    }
    return 0;
}
