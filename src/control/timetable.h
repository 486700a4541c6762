// When to collect: --delay, --duration and --paused, and what `payoff ctl` asks for meanwhile.
// It only reckons. The caller gives the time, and says when collection really went on or off.
#pragma once

#include "base/macros.h"

#define TIMETABLE_NEVER UINT64_MAX

struct timetable_options {
    uint64_t delay;
    uint64_t duration; // of collection, pauses not counted; 0 for no limit
    bool is_paused;
};

struct timetable {
    uint64_t duration;
    uint64_t wanted_from; // TIMETABLE_NEVER while paused
    bool is_on;
    uint64_t switch_time; // when it last went on or off
    uint64_t collected;   // up to then
    unsigned stretches;   // how often it has gone on
};

struct timetable timetable_begin(struct timetable_options options, uint64_t now);

// Either request cancels what is left of the delay.
void timetable_request(struct timetable *timetable, bool is_wanted, uint64_t now);

// Records that collection has gone on or off.
void timetable_switch(struct timetable *timetable, bool is_on, uint64_t now);

bool timetable_wants(const struct timetable *timetable, uint64_t now);
bool timetable_is_used_up(const struct timetable *timetable, uint64_t now);

// When timetable_wants() will next differ from the present state, unless a request comes first.
uint64_t timetable_next_change(const struct timetable *timetable);
