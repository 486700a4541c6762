// The counters for the whole of a program and its descendants, and each thread's part of them.
//
// A thread that ends leaves its counts in a ring. The first thread leaves none, and gets the rest.
#pragma once

#include "count/readout.h"

struct program_tally;

// Borrows the plan. The program is held before its exec, at which it starts if `starts_at_once`.
MUST_CHECK struct error *program_tally_create(const struct event_plan *plan, pid_t pid,
                                              bool starts_at_once, struct program_tally **result);
void program_tally_destroy(struct program_tally *tally);
DEFINE_AUTO_PTR(struct program_tally, program_tally_destroy)

void program_tally_set_collecting(struct program_tally *tally, bool is_on);

// Takes in the threads that have ended. Call it every few milliseconds.
void program_tally_poll(struct program_tally *tally);

// Once the program has ended. Returns false if not every thread's part is known.
bool program_tally_read(struct program_tally *tally, struct readout *readout);
