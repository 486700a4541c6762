// What the files of the preloaded library share. The program must not notice any of them: they
// keep errno, hold no descriptors or locks, write nothing, and never wait for payoff. After
// start-up they make no system call, which a seccomp filter might punish, but for an exec in a
// program that does not confine itself.
//
// The library starts before the C library does, so a constructor here cannot use getenv().
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "runtime/preload/channel.h"

// Marks a function that stands in for another library's.
#define EXPORTED __attribute__((visibility("default")))

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Whether payoff asked for a feature. False until the library has started.
bool preload_wants(enum channel_feature feature);

// Where to count MPI messages, or NULL if they are not wanted.
struct message_tallies *preload_message_tallies(void);

// Nanoseconds on CLOCK_MONOTONIC.
uint64_t preload_now(void);

// Sends payoff `size` bytes, at most CHANNEL_BODY_SIZE. Returns false if they were dropped.
bool preload_post(enum channel_kind kind, const void *body, size_t size);
