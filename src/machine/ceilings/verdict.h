// Decides what repeated readings of a ceiling come to. They are taken far apart in time, because a
// neighbour on the host can slow a core evenly for much longer than one measurement lasts.
#pragma once

#include "machine/ceilings/probe.h"

#define MOST_PASSES 12

struct reading_log {
    unsigned count;
    struct reading readings[MOST_PASSES];
};

// Its value is NAN if no reading succeeded.
struct ceiling verdict_on(const struct planned_ceiling *planned, const struct reading_log *log);

// Whether another reading is worth its time.
bool verdict_wants_more(const struct planned_ceiling *planned, const struct reading_log *log);
