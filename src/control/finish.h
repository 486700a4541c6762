// What a run file says of a recording that is over, whether it saw all of a program or a part.
#pragma once

#include "collect/circumstances.h"
#include "collect/sample/watch.h"

void conclude_recording(const struct watch *watch, struct circumstances *circumstances);
