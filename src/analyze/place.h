// Places in the source. One frame is at several at once: its own line, and the line of each call
// that it was inlined through.
#pragma once

#include "run/run.h"

struct place {
    uint32_t frame;
    uint32_t function;
    uint32_t inlined; // 0 in the compiled function itself
    uint32_t file;
    uint32_t line;
    uint32_t loop;
};

// The innermost place of a frame.
struct place place_of_frame(const struct run *run, uint32_t frame);

// Where a loop's statement is: in the user's own code, if it was inlined into that from a library.
// The place has no frame.
struct place place_of_loop(const struct run *run, uint32_t loop);

// Moves to the call that the place is inlined through. False if there is none.
bool place_step_out(const struct run *run, struct place *place);

// Moves out until the place is in the user's own source. False, with no move, if it never is.
bool place_find_user(const struct run *run, struct place *place);

// The function that the place is in, as its author sees it: the inlined one, if there is one.
const char *place_function_name(const struct run *run, const struct place *place);

// The same, but a compiled function's is its full name.
const char *place_full_name(const struct run *run, const struct place *place);

// Whether its frame stands for no code, as RUN_IDLE does.
bool place_is_marker(const struct run *run, const struct place *place);
