// Counts of the messages that an MPI rank sends, kept in the memory that it shares with payoff.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

// Each call's name, how many parameters it has, and which of them are the count and the type. The
// calls that gather and scatter are not here, because theirs may be meaningless.
// clang-format off
#define MESSAGE_CALLS(X)  \
    X(Send, 6, b, c)      \
    X(Ssend, 6, b, c)     \
    X(Bsend, 6, b, c)     \
    X(Rsend, 6, b, c)     \
    X(Isend, 7, b, c)     \
    X(Issend, 7, b, c)    \
    X(Sendrecv, 12, b, c) \
    X(Bcast, 5, b, c)     \
    X(Reduce, 7, c, d)    \
    X(Allreduce, 6, c, d)
// clang-format on

#define MESSAGE_CALL_NUMBER(name, ...) MESSAGE_##name,
enum message_call {
    MESSAGE_CALLS(MESSAGE_CALL_NUMBER) MESSAGE_CALL_COUNT
};

// Class N holds the messages of at most 2^N bytes that no lower class does.
#define MESSAGE_SIZE_CLASSES 48

struct message_tally {
    _Atomic uint64_t count;
    _Atomic uint64_t bytes;
};

struct message_tallies {
    struct message_tally of[MESSAGE_CALL_COUNT][MESSAGE_SIZE_CLASSES];
};
