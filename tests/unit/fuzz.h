// Seeded mutation of sound input. PAYOFF_FUZZ_SCALE multiplies the rounds, for a longer run.
#pragma once

#include "base/strbuf.h"

// Gives whether the input was taken as sound. It has memory of its own, which ends with it.
typedef bool fuzz_target(const char *bytes, size_t size);

struct fuzzing {
    fuzz_target *target;
    unsigned rounds;
    bool is_text; // then words of the format's own, and awkward ones, are put in too
};

// The target must accept `sound`, and of its mutants it must accept some and refuse some.
void fuzz(const struct fuzzing *fuzzing, const char *sound, size_t size);

// Makes a file of the bytes, for a parser that takes a path.
void fuzz_save(const char *path, const char *bytes, size_t size);
