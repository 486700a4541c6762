// std::copy_if on random data branches on each element. Fix: store always, and advance or not.
#include "case.h"

#include <algorithm>
#include <random>
#include <vector>

SEPARATE static size_t select_bright(const std::vector<float> &in, std::vector<float> &out)
{
#ifdef FIXED
    size_t count = 0;
    for (float value : in) {
        out[count] = value;
        count += value > 0.5f;
    }
    return count;
#else
    auto is_bright = [](float value) { return value > 0.5f; };
    return std::copy_if(in.begin(), in.end(), out.begin(), is_bright) - out.begin();
#endif
}

int main()
{
    std::minstd_rand random;
    std::vector<float> in(100000), out(in.size());
    std::generate(in.begin(), in.end(), [&] { return random() % 1000 / 1000.0f; });
    size_t count = 0;
    for (int round = 0; round < 1500; round++)
        count += select_bright(in, out);
    printf("%zu\n", count);
}
