// Where the kernel has put a page of another process: its physical address, which only root may
// learn, and its NUMA node. They are read after the sample, so the page may have moved since.
#pragma once

#include <sys/types.h>

#include "run/rows.h"

struct placement {
    bool has_one_node;
    bool may_see_frames;
    pid_t pid; // whose page map is open
    int page_map;
};

void placement_init(struct placement *placement);
void placement_deinit(struct placement *placement);

// Call it when a process has ended or runs another program.
void placement_forget(struct placement *placement, pid_t pid);

// Fills in what can be learnt for a sample that has an address.
void placement_amend(struct placement *placement, pid_t pid, struct run_sample *row);
