// Each frame ages every sprite, whose record is mostly a name and a transform.
// Fix: keep those apart from the two fields that a frame needs.
#include "case.h"

#include <algorithm>
#include <array>
#include <vector>

struct Looks {
    std::array<char, 56> name;
    std::array<float, 16> transform;
};

struct Sprite {
    int age;
    int rate = 1;
#ifndef FIXED
    Looks looks;
#endif
};

SEPARATE static void advance(std::vector<Sprite> &sprites)
{
    std::for_each(sprites.begin(), sprites.end(),
                  [](Sprite &sprite) { sprite.age += sprite.rate; });
}

int main()
{
    std::vector<Sprite> sprites(600000);
#ifdef FIXED
    std::vector<Looks> looks(sprites.size());
#endif
    for (int frame = 0; frame < 200; frame++)
        advance(sprites);
    printf("%d\n", sprites[77].age);
}
