#include "record/preload/own_time.h"

#include "base/clock.h"

#define NOTABLE_PERCENT 3
#define NOTABLE_TIME (20 * NS_PER_MS)

void own_time_deinit(struct own_time *own)
{
    vec_deinit(&own->frames);
}

static size_t find_own_frame(const struct raw_sample *sample)
{
    size_t at = 0;
    while (at < sample->depth && !sample->frames[at].origin->is_payoffs)
        at++;
    return at;
}

bool own_time_filter(struct own_time *own, struct raw_sample *sample)
{
    size_t first = find_own_frame(sample);
    if (first == sample->depth) {
        own->program_time += sample->cpu_time;
        return true;
    }
    if (!first || sample->frames[first - 1].origin->kind == CODE_KERNEL) {
        own->library_time += sample->cpu_time;
        return false;
    }
    own->program_time += sample->cpu_time;
    own->frames.count = 0;
    for (size_t i = 0; i < sample->depth; i++) {
        if (!sample->frames[i].origin->is_payoffs)
            vec_push(&own->frames, sample->frames[i]);
    }
    sample->frames = own->frames.items;
    sample->depth = own->frames.count;
    return true;
}

void own_time_conclude(const struct own_time *own, struct run_writer *writer)
{
    if (own->library_time < NOTABLE_TIME ||
        100 * own->library_time < NOTABLE_PERCENT * own->program_time)
        return;
    run_writer_note(writer,
                    "%.2f s of samples fell in the library that payoff preloads, and are left out. "
                    "--no-heap does without its tracking of the heap.",
                    ns_to_seconds(own->library_time));
}
