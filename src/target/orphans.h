// Adopts the program's descendants when their parents end, so that they can be followed into the
// background. They can tell, by their parent's id, so it is done only when the user asks.
#pragma once

#include "base/error.h"
#include "target/meter.h"
#include "target/procfs.h"

MUST_CHECK struct error *orphans_adopt(void);

// Says whether a child of payoff's is none of the program's descendants. Forks of payoff itself
// are known without it.
struct orphan_filter {
    bool (*excludes)(void *context, pid_t pid);
    void *context;
};

// Lists the living ones anew, and reaps the rest. The meter is told of both.
void orphans_update(struct orphan_filter filter, struct meter *meter, struct pid_vec *living);
