// Each frame gets a new std::vector of 48 MB. Fix: keep one.
#include "case.h"

#include <vector>

SEPARATE static int render(int frame)
{
#ifdef FIXED
    static std::vector<int> canvas;
#else
    std::vector<int> canvas;
#endif
    canvas.assign(12 << 20, frame);
    return canvas[frame * 1000];
}

int main()
{
    int total = 0;
    for (int frame = 0; frame < 20; frame++)
        total += render(frame);
    printf("%d\n", total);
}
