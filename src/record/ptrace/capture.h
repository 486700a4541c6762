// Makes a sample of a stopped thread: decides how much CPU time it stands for, unwinds the stack in
// place, and posts the result.
#pragma once

#include "base/random.h"
#include "catalog/maps/unwind.h"
#include "record/ptrace/tasks.h"
#include "target/memory.h"
#include "target/tracer.h"

struct capture {
    struct ptrace_tasks *tasks;
    uint64_t period; // between ticks, on average
    struct random random;
    struct frame_vec frames;

    struct stack_window window;
};

void capture_init(struct capture *capture, struct ptrace_tasks *tasks, uint64_t period);
void capture_deinit(struct capture *capture);

void capture_stop(struct capture *capture, const struct thread_stop *stop);
