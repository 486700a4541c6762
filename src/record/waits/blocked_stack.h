// Unwinds a thread that is asleep in the kernel, without stopping it. /proc gives its stack
// pointer and its address alone, so where a frame rests on RBP, that is worked out from the
// function's prologue. For one thread's use. A zeroed unwinder is ready to use.
#pragma once

#include "base/map.h"
#include "binary/ranges.h"
#include "catalog/maps/unwind.h"
#include "target/memory.h"
#include "target/procfs.h"

MAP_TYPE(function_bounds_map, const struct image *, struct range_vec);

struct blocked_unwinder {
    struct function_bounds_map bounds; // of the files that have needed a prologue read
    struct stack_window window;
};

void blocked_unwinder_deinit(struct blocked_unwinder *unwinder);

// Appends the frames, and returns whether they reach the root. They are right only if the thread
// did not run meanwhile, which is for the caller to check.
bool blocked_stack_unwind(struct blocked_unwinder *unwinder, struct address_space *space, pid_t tid,
                          const struct task_syscall *call, struct frame_vec *frames);
