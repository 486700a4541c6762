// A tiny program whose right profile is known. Its arguments are the letter of a task, and the
// milliseconds of CPU time to spend on it.
#pragma once

enum workload_task {
    WORKLOAD_COUNT = 'c',     // runs count_down() just once
    WORKLOAD_SPIN = 's',      // runs it over and over, from spin()
    WORKLOAD_HELD_SPIN = 'h', // stops itself, and spins once it is continued
    WORKLOAD_CALLS = 'k',     // makes nothing but system calls
};

#define WORKLOAD_TRIPS 1000000
#define WORKLOAD_INSTRUCTIONS (2 * WORKLOAD_TRIPS + 2) // in one call of count_down()

// The executable.
extern const char workload_blob[], workload_blob_end[];
