// Rewrites all of its memory, over and over: the costliest case for a snapshot.
// Usage: rewriter MIB PASSES
#include <stdlib.h>

// Visible outside, so that the compiler must keep the stores.
double *volatile numbers;

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    size_t count = strtoul(argv[1], NULL, 10) * (1 << 20) / sizeof(double);
    numbers = calloc(count, sizeof(double));
    for (long pass = atol(argv[2]); numbers && pass > 0; pass--) {
        double *at = numbers;
        for (size_t i = 0; i < count; i++)
            at[i] = at[i] * 0.5 + 1;
    }
    return !numbers;
}
