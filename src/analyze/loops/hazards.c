#include "analyze/loops/hazards.h"

#include "base/text.h"

// Of several files' rows, one that saw it counts.
const struct run_hazard *loop_hazard(const struct run *run, uint32_t loop, const char *kind)
{
    const struct run_hazard *found = NULL;
    run_foreach (hazard, &run->hazards) {
        if (hazard->loop == loop && text_equal(hazard->kind, kind) && !(found && found->is_seen))
            found = hazard;
    }
    return found;
}
