// What a run file says of a recording that is over, whether it saw all of a program or a part.
#pragma once

#include "catalog/run_info.h"
#include "control/watch.h"

void conclude_recording(const struct watch *watch, struct run_info *run_info);
