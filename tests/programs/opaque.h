// Keeps a function whole and under its own name, whatever the optimiser knows of its callers.
#pragma once

#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif
