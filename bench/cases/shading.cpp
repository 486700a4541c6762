// Nothing to fix: a polynomial in full-width fused multiply-adds, over data in the first cache.
#include "case.h"

#include <algorithm>
#include <array>

constexpr int TEXELS = 2048;
using Row = std::array<float, TEXELS>;

// The series for cos(x), through its term in x^8.
static float cosine(float x)
{
    float square = x * x;
    float sum = 1.0f / 40320;
    sum = sum * square - 1.0f / 720;
    sum = sum * square + 1.0f / 24;
    sum = sum * square - 0.5f;
    return sum * square + 1;
}

SEPARATE static void shade(const Row &slopes, float sun, Row &light)
{
    std::transform(slopes.begin(), slopes.end(), light.begin(),
                   [sun](float slope) { return cosine(slope - sun); });
}

int main()
{
    alignas(64) static Row slopes, light;
    for (int i = 0; i < TEXELS; i++)
        slopes[i] = float(i) / TEXELS;
    double total = 0;
    for (int step = 0; step < 6000000; step++) {
        shade(slopes, step * 1e-7f, light);
        total += light[step % TEXELS];
    }
    printf("%.6g\n", total);
}
