// Puts the work of an OpenMP region under the function that opened it. A worker's stack leads to
// the runtime's pool and no further, so it is given the callers that the opening thread had when
// that was last sampled in the same region. For the recorder's thread. A zeroed one is ready.
#pragma once

#include "base/map.h"
#include "catalog/catalog.h"
#include "catalog/maps/unwind.h"
#include "record/feed.h"

struct openmp_body {
    uint32_t function; // that the compiler made of the region
    pid_t pid;
};

MAP_TYPE(opener_map, struct openmp_body, struct frame_vec);

struct openmp {
    struct id_map kinds; // of code, by origin
    struct opener_map openers;
    struct frame_vec joined;
};

void openmp_deinit(struct openmp *openmp);

// Learns from the sample, and may give it other frames, which last until the next call.
void openmp_add_callers(struct openmp *openmp, struct catalog *catalog, struct raw_sample *sample);

// Call it when a process has ended, or runs another program.
void openmp_forget(struct openmp *openmp, pid_t pid);
