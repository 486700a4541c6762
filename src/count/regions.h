// The calls, times and counts of marked regions, in a counted run.
#pragma once

#include "count/readout.h"
#include "markers/marks.h"

struct counted_regions {
    struct marks *marks;
    const struct event_plan *plan;
    uint32_t event_count; // so many of the plan's first events are counted in regions too
    pid_t pid;            // the program's
    uint64_t end_time;
};

// Before the program starts: tells its threads which counters to open.
void counted_regions_prepare(const struct counted_regions *regions);

// The rest is for when it has ended. A region's figures include those of the regions within it.
void counted_regions_read(const struct counted_regions *regions, struct readout *readout);

enum {
    REGION_CALLS,
    REGION_TIME,
    REGION_FIRST_EVENT,
};

// One of those figures, for the time in which a path of a sheet was all that was open.
struct figure_reading counted_path_figure(const struct counted_regions *regions,
                                          const struct board_sheet *sheet, uint32_t path,
                                          uint32_t figure);
