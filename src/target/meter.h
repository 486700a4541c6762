// Measures the CPU time that a process and its descendants use between chosen moments, from /proc
// and their CPU clocks. Descendants that come and go meanwhile count if their parents wait for
// them.
#pragma once

#include <sys/resource.h>

#include "base/map.h"

struct cpu_usage {
    uint64_t total;
    uint64_t system; // the part in the kernel, to the nearest 10 ms for each process
};

struct meter_reading {
    uint64_t start_time; // tells a process from a later one with the same id
    struct cpu_usage own;
    struct cpu_usage children; // those that it has waited for
};

MAP_TYPE(meter_readings, pid_t, struct meter_reading);

// Set `root`, and zero the rest.
struct meter {
    pid_t root;
    struct meter_readings last;
    struct cpu_usage sum;
    struct cpu_usage credit; // of the orphans that payoff has waited for since the last reading
    bool has_begun;
    bool has_lost_root; // it vanished unread, so the sum lacks its last moments
};

void meter_deinit(struct meter *meter);

// Adds an orphan that payoff has adopted. All its time counts, unless the meter has read it before.
void meter_include(struct meter *meter, pid_t pid, uint64_t start_time);

// payoff has waited for an orphan.
void meter_credit(struct meter *meter, const struct rusage *usage);

// Leaves out whatever was used since the last reading.
void meter_skip(struct meter *meter);

// Adds to the sum whatever was used since the last reading.
void meter_count(struct meter *meter);

struct rusage meter_usage(const struct meter *meter);
