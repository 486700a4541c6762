// Three loops that -O2 leaves scalar, since their count is not known.
#include "opaque.h"

#define KERNEL(name, expression)                                               \
    OPAQUE static void name(float *restrict y, const float *restrict x, int n) \
    {                                                                          \
        for (int i = 0; i < n; i++)                                            \
            y[i] = expression;                                                 \
    }

KERNEL(scale, (x[i] * 3 + 1) * x[i])
KERNEL(shift, (x[i] + 2) * (x[i] - 5))
KERNEL(blend, x[i] * 0.25F + y[i] * 0.5F)

int main(void)
{
    static float x[1000], y[1000];
    for (int pass = 0; pass < 300000; pass++) {
        scale(y, x, 1000);
        shift(y, x, 1000);
        blend(y, x, 1000);
    }
}
