// Spends time under two callers of one function, one of them recursive.
#include "spin.h"

KEEP static void leaf(double seconds)
{
    spin(seconds);
}

KEEP static void direct(void)
{
    leaf(0.05);
}

KEEP static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    leaf(0.02);
}

int main(void)
{
    direct();
    recurse(4);
    return 0;
}
