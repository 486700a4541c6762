#include "control/timetable.h"

struct timetable timetable_begin(struct timetable_options options, uint64_t now)
{
    return (struct timetable){
        .duration = options.duration,
        .wanted_from = options.is_paused ? TIMETABLE_NEVER : now + options.delay,
        .switch_time = now,
    };
}

void timetable_request(struct timetable *timetable, bool is_wanted, uint64_t now)
{
    timetable->wanted_from = is_wanted ? now : TIMETABLE_NEVER;
}

static uint64_t collected_by(const struct timetable *timetable, uint64_t now)
{
    return timetable->collected + (timetable->is_on ? now - timetable->switch_time : 0);
}

void timetable_switch(struct timetable *timetable, bool is_on, uint64_t now)
{
    timetable->collected = collected_by(timetable, now);
    timetable->stretches += is_on && !timetable->is_on;
    timetable->is_on = is_on;
    timetable->switch_time = now;
}

bool timetable_is_used_up(const struct timetable *timetable, uint64_t now)
{
    return timetable->duration && collected_by(timetable, now) >= timetable->duration;
}

bool timetable_wants(const struct timetable *timetable, uint64_t now)
{
    return now >= timetable->wanted_from && !timetable_is_used_up(timetable, now);
}

uint64_t timetable_next_change(const struct timetable *timetable)
{
    if (!timetable->is_on) {
        bool is_used_up = timetable_is_used_up(timetable, timetable->switch_time);
        return is_used_up ? TIMETABLE_NEVER : timetable->wanted_from;
    }
    if (!timetable->duration)
        return TIMETABLE_NEVER;
    return timetable->switch_time + timetable->duration - timetable->collected;
}
