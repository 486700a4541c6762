// perf's names for the events that the kernel maps to each processor, or counts itself.
#pragma once

#include <linux/perf_event.h>

#include "base/vec.h"

// Sets the type and the config. Case does not matter. False if the name is none of them.
bool generic_name_encode(const char *name, struct perf_event_attr *attr);

// Adds the usual ones.
void generic_names_list(struct string_vec *names);
