// Groups the loops of a study under their source loops, and tells the parts of each apart.
#pragma once

#include "analyze/loops/study.h"

// Sets `main`, `part` and `source_time`, and puts the loops in the order that the study promises.
void loop_parts_arrange(struct loop_study *study);
