// What the compiler said of a loop in its saved optimisation records.
#pragma once

#include "run/stored_code.h"

// Appends the ids of the remarks on the loop's statement and on the lines of its code, by line.
void remarks_of_loop(const struct stored_code *code, uint32_t loop, struct u32_vec *remarks);

// The same for one line of a function.
void remarks_of_line(const struct run *run, uint32_t function, uint32_t file, uint32_t line,
                     struct u32_vec *remarks);
