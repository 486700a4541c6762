#include "analyze/place.h"

#include "base/text.h"

struct place place_of_frame(const struct run *run, uint32_t frame)
{
    const struct run_frame *row = &run->frames.items[frame];
    return (struct place){ frame, row->function, row->inlined, row->file, row->line, row->loop };
}

struct place place_of_loop(const struct run *run, uint32_t loop)
{
    const struct run_loop *row = &run->loops.items[loop];
    struct place place = { 0, row->function, row->inlined, row->file, row->line, loop };
    place_find_user(run, &place);
    return place;
}

bool place_step_out(const struct run *run, struct place *place)
{
    if (!place->inlined)
        return false;
    const struct run_inline *call = &run->inlines.items[place->inlined];
    place->inlined = call->caller;
    place->file = call->file;
    place->line = call->line;
    return true;
}

bool place_find_user(const struct run *run, struct place *place)
{
    struct place outer = *place;
    while (!run->files.items[outer.file].is_user) {
        if (!place_step_out(run, &outer))
            return false;
    }
    *place = outer;
    return true;
}

const char *place_function_name(const struct run *run, const struct place *place)
{
    if (place->inlined)
        return run->inlines.items[place->inlined].name;
    return run->functions.items[place->function].name;
}

const char *place_full_name(const struct run *run, const struct place *place)
{
    if (place->inlined)
        return run->inlines.items[place->inlined].name;
    return run->functions.items[place->function].full_name;
}

bool place_is_marker(const struct run *run, const struct place *place)
{
    static const char *const markers[] = { RUN_TRUNCATED, RUN_KERNEL,   RUN_UNSAMPLED,
                                           RUN_IDLE,      RUN_RUNNABLE, RUN_HIDDEN };
    if (run->frames.items[place->frame].address)
        return false;
    array_foreach (marker, markers) {
        if (text_equal(run->functions.items[place->function].name, *marker))
            return true;
    }
    return false;
}
