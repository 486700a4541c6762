#include "record/perf/skid.h"

// Intel's and AMD's own codes for unhalted cycles.
#define INTEL_CYCLES 0x3c
#define AMD_CYCLES 0x76

// An interrupt waits for the oldest stalled instruction, whether a timer or cycles raised it.
static bool measures_time(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
    if (attr->type == PERF_TYPE_RAW)
        return attr->config == INTEL_CYCLES || attr->config == AMD_CYCLES;
    uint64_t generic = attr->config & PERF_HW_EVENT_MASK;
    return attr->type == PERF_TYPE_HARDWARE &&
           (generic == PERF_COUNT_HW_CPU_CYCLES || generic == PERF_COUNT_HW_REF_CPU_CYCLES);
}

enum sample_skid perf_sample_skid(const struct perf_event_attr *attr, uint16_t misc)
{
    if (misc & PERF_RECORD_MISC_EXACT_IP)
        return SAMPLE_EXACT;
    if (measures_time(attr))
        return SAMPLE_AFTER;

    // The kernel raises these itself. It grants them any precision, which means nothing.
    if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT)
        return SAMPLE_EXACT;

    // PEBS without its fix-up, and a watchpoint, both trap just after the instruction.
    return attr->precise_ip || attr->type == PERF_TYPE_BREAKPOINT ? SAMPLE_AFTER : SAMPLE_SKIDDED;
}
