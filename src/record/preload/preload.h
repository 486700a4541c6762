// Preloads payoff's library (runtime/preload) into the program, and reads what it sends.
//
// The library is a file in memory, named by two variables that are appended to the program's
// environment. It removes them and closes its descriptors before any of the program's code runs.
// A fork keeps the library, and passes it on to the programs that it executes, in the same way.
#pragma once

#include "runtime/preload/channel.h"
#include "target/program.h"

struct preload;

// Call it before program_create(), and give that preload_hook().
struct preload *preload_create(void);
void preload_destroy(struct preload *preload);
struct program_hook preload_hook(struct preload *preload);

// Asks for `features`, a set of enum channel_feature, in a program that is still held. After an
// error, which says why in words that follow a colon, the program runs without the library.
MUST_CHECK struct error *preload_enable(struct preload *preload, const struct program *program,
                                        unsigned features);

// Copies the oldest record that has not been taken, if there is one. For one thread. The program
// can write anything there, so trust no count in it.
bool preload_take(struct preload *preload, struct channel_record *record);

// How many records of a kind found the queue full.
uint64_t preload_dropped(const struct preload *preload, enum channel_kind kind);

// Whether the library left some program's heap alone, because it may forbid reading the clock.
bool preload_spared_heap(const struct preload *preload);

// The MPI messages so far, or NULL if they are not being counted.
const struct message_tallies *preload_messages(const struct preload *preload);
