// The tables of analyze/data/study.h. Each function fills an empty one.
#pragma once

#include "analyze/data/study.h"

// Of the data whose type is in `types`, a flag for each id; item 0 is for data of no known type.
void tabulate_objects(const struct data_study *study, const bool *types, struct table *table);

// Of the sites that have such data, or of all if item 0 is set.
void tabulate_heap(const struct data_study *study, const bool *types, struct table *table);
