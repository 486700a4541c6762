// A library with one of each kind of symbol that needs more than a lookup to name.
#include <stdlib.h>

#include "spin.h"

KEEP int __internal_name(int x)
{
    return x * 7;
}

int public_name(int x) __attribute__((weak, alias("__internal_name")));

KEEP static int unexported(int x)
{
    return x * 11;
}

KEEP __attribute__((cold)) void complain(int x)
{
    srand((unsigned)x);
}

KEEP int has_cold_part(int x)
{
    if (x == 12345) {
        complain(x);
        complain(x + 1);
    }
    return unexported(x) + public_name(x);
}

// Not Fortran, though it looks like it.
KEEP int underscored_(int x)
{
    return x * 13;
}

__asm__(".pushsection .text\n"
        ".globl unsized\n"
        "unsized: nop\n"
        "inner_label: ret\n"
        ".popsection");
