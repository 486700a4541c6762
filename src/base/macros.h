// Small language helpers that every module may use.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> // MIN and MAX

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define UNUSED __attribute__((unused))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

// -1, 0 or 1, for sorting.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// Declares `item` as a pointer to each element of a fixed array in turn.
#define array_foreach(item, array) \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + ARRAY_SIZE(array); item++)

// Defines `name` as the text of a file, given by its path from the top of the source tree.
// The assembler looks for it along the include path.
#define EMBED_FILE(name, path)                             \
    __asm__(".pushsection .rodata\n" #name ":\n"           \
            ".incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))
