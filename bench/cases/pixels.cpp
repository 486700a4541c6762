// Maps pixels through a std::function. Fix: take the callable as a template argument.
#include "case.h"

#include <functional>
#include <vector>

#ifdef FIXED
template <typename Curve>
#else
using Curve = std::function<int(int)>;
#endif
SEPARATE void recolour(std::vector<int> &pixels, const Curve &curve)
{
    for (int &pixel : pixels)
        pixel = curve(pixel);
}

int main(int argc, char **)
{
    std::vector<int> pixels(4000, 9);
    for (int round = 0; round < 100000; round++)
        recolour(pixels, [argc, round](int pixel) { return (pixel + argc + round) & 255; });
    printf("%d\n", pixels[5]);
}
