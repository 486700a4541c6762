// The memory that payoff shares with the library that it preloads: a queue of records, which any
// thread of the program and of its forks may add to, and payoff alone reads.
//
// A writer never waits. It claims the slot at `head`, fills it, and then stores its position plus
// one in `stamp`. When the queue is full, the record is dropped and counted.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "runtime/preload/messages.h"

// The last variable of the environment, after LD_PRELOAD. For the first program it is two
// descriptors, "LIBRARY,CHANNEL". For a later one it is "/proc/PID/fd/N,TARGET": payoff's own
// descriptor of the channel, and what that link reads for as long as it is that.
#define PRELOAD_VARIABLE "PAYOFF_PRELOAD="

#define CHANNEL_SLOTS 16384
#define CHANNEL_BODY_SIZE 232
#define CHANNEL_PATH_SIZE 256
#define CHANNEL_ADDRESS_SIZE 192

enum channel_kind {
    CHANNEL_ALLOCATION, // a struct heap_allocation
    CHANNEL_RELEASE,    // a struct heap_release
    CHANNEL_NEW_HEAP,   // a struct heap_start
    CHANNEL_KIND_COUNT,
};

// What payoff wants of the library. With none, it is not preloaded.
enum channel_feature {
    CHANNEL_TRACKS_HEAP = 1 << 0,
    CHANNEL_COUNTS_MESSAGES = 1 << 1,
};

struct channel_record {
    _Atomic uint64_t stamp;
    uint64_t time; // nanoseconds on CLOCK_MONOTONIC
    int32_t pid;
    uint32_t kind;
    _Alignas(8) uint8_t body[CHANNEL_BODY_SIZE];
};

struct channel {
    uint32_t features;
    uint32_t may_lose_clock;            // some program may, so its heap is not tracked
    char library[CHANNEL_PATH_SIZE];    // on disk; empty if later programs must do without
    char address[CHANNEL_ADDRESS_SIZE]; // their last variable
    _Atomic uint64_t programs_paid_until;
    _Atomic uint64_t system_programs_paid_until;
    _Atomic uint64_t dropped[CHANNEL_KIND_COUNT];
    _Alignas(64) struct message_tallies messages;
    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
    _Alignas(64) struct channel_record slots[CHANNEL_SLOTS];
};
