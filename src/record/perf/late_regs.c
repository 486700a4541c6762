#include "record/perf/late_regs.h"

// An interrupt is some hundred instructions late, so a frame further out is another call's.
#define MOST_NEW_FRAMES 4

static bool is_in_function(const struct raw_frame *frame, struct code_place place)
{
    uint64_t address = frame->address - frame->is_return;
    return frame->origin == place.origin &&
           (address == place.address ||
            (place.cfi && range_holds(cfi_function_at(place.cfi, place.address), address)));
}

bool late_regs_join(struct address_space *space, uint64_t sampled, struct frame_vec *frames)
{
    struct code_place place = space_locate(space, sampled);
    size_t end = MIN(frames->count, MOST_NEW_FRAMES + 1);
    size_t own = 0;
    while (own < end && !is_in_function(&frames->items[own], place))
        own++;
    size_t callers = own < end ? frames->count - own - 1 : 0;
    memmove(frames->items + 1, frames->items + frames->count - callers,
            callers * sizeof *frames->items);
    frames->items[0] = (struct raw_frame){ place.origin, place.address, .is_return = false };
    frames->count = 1 + callers;
    return own < end;
}
