// Groups the loops of a study under their source loops, and tells the parts of each apart.
#pragma once

#include "analyze/loops/study.h"

// Sets `main`, `part` and the source loop's costs, and puts the loops in the study's order.
void loop_parts_arrange(struct loop_study *study);
