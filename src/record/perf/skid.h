// Decides what a perf sample's address says about the instruction that caused it.
#pragma once

#include <linux/perf_event.h>

#include "record/event.h"

// `misc` is from the record's header.
enum sample_skid perf_sample_skid(const struct perf_event_attr *attr, uint16_t misc);
