// Makes a sample of a stopped thread: decides whether the stop is a fair one and how much CPU time
// it stands for, unwinds the stack in place, and posts the result.
#pragma once

#include "collect/sample/ptrace/tasks.h"
#include "collect/sample/unwind.h"
#include "target/tracer.h"

#define STACK_WINDOW_SIZE (8 * KIB)

struct capture {
    struct ptrace_tasks *tasks;
    uint64_t period; // between ticks, on average
    struct fairness fairness;
    struct frame_vec frames;

    // The piece of the stopped thread's memory that was read last.
    struct stack_window {
        pid_t tid;
        uint64_t start;
        size_t size;
        uint8_t bytes[STACK_WINDOW_SIZE];
    } window;
};

void capture_init(struct capture *capture, struct ptrace_tasks *tasks, uint64_t period);
void capture_deinit(struct capture *capture);

void capture_stop(struct capture *capture, const struct thread_stop *stop);
