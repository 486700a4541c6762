// Keeps measurements of this processor on disk, in $XDG_CACHE_HOME/payoff/PROCESSOR/NAME, so that
// they are made once. Put a version in the name, and change it when the method or the format does.
// Store nothing that was noisy. Any number of processes may use an entry at once; the last wins.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

// Appends what was saved. False if there is nothing, or it is damaged: then measure again.
bool store_load(const char *name, struct strbuf *contents);

// Waits until no other payoff is measuring this processor, as the ranks of an MPI job would, to the
// harm of each other's figures. False if `deadline` came first. Close *turn, which may be -1, when
// done; and look in the store again first, since the other may have left what was wanted.
bool store_await_turn(uint64_t deadline, int *turn);

// Replaces the entry, all at once. A failure deserves a note at most: it only costs time later.
MUST_CHECK struct error *store_save(const char *name, const void *contents, size_t size);

// Keeps these very bytes as a file that others can open. Gives its real path, which the caller
// frees, or NULL.
char *store_keep_file(const char *name, const void *contents, size_t size);
