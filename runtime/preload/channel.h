// The memory that payoff shares with the library that it preloads: a queue of records, which any
// thread of the program and of its forks may add to, and payoff alone reads.
//
// A writer never waits. It claims the slot at `head`, fills it, and then stores its position plus
// one in `stamp`. When the queue is full, the record is dropped and counted.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "runtime/preload/messages.h"

// The last variable of the environment: "LIBRARY,CHANNEL", two descriptors. LD_PRELOAD precedes it.
#define PRELOAD_VARIABLE "PAYOFF_PRELOAD="

#define CHANNEL_SLOTS 16384
#define CHANNEL_BODY_SIZE 232

enum channel_kind {
    CHANNEL_ALLOCATION, // a struct heap_allocation
    CHANNEL_RELEASE,    // a struct heap_release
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
    uint32_t may_lose_clock; // so the library does not track the heap
    _Atomic uint64_t dropped[CHANNEL_KIND_COUNT];
    _Alignas(64) struct message_tallies messages;
    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
    _Alignas(64) struct channel_record slots[CHANNEL_SLOTS];
};
