// Ends a test program with status 1, saying what did not hold.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                       \
    do {                                                                                         \
        if (!(condition)) {                                                                      \
            fprintf(stderr, "line %d: %s (errno: %s)\n", __LINE__, #condition, strerror(errno)); \
            exit(1);                                                                             \
        }                                                                                        \
    } while (0)

// Finds the row of `table` that has this name.
#define FIND_NAMED(table, wanted)                              \
    ({                                                         \
        size_t at_ = 0;                                        \
        while (strcmp((table)[at_].name, wanted) != 0) {       \
            at_++;                                             \
            REQUIRE(at_ < sizeof(table) / sizeof((table)[0])); \
        }                                                      \
        &(table)[at_];                                         \
    })
