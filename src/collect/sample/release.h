// The end of a sampler's tracing.
#pragma once

#include "collect/sample/watch.h"
#include "target/tracer.h"

// Once the watch is over, lets go of every thread that the tracer holds.
void release_traced_threads(struct watch *watch, struct tracer *tracer);
