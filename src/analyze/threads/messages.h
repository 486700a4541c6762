// The messages that a job's ranks sent, by call.
#pragma once

#include "run/run.h"

// A message of at most this many bytes costs little more than an empty one.
#define SHORT_MESSAGE 256

// A sentence, given the call, its short_count and SHORT_MESSAGE.
#define FLOOD_FORMAT "%s sends a flood of short messages: %.0f of at most %d bytes."

struct traffic {
    const char *call;
    double count;
    double bytes;
    double short_count;
};

VEC_TYPE(traffic_vec, struct traffic);

// Appends them, the most frequent first.
void traffic_of(const struct run *run, struct traffic_vec *calls);

// Whether short messages are most of a call's, and so frequent that they cost real time.
// `elapsed` is summed over the ranks.
bool traffic_is_flood(const struct traffic *traffic, double elapsed);
