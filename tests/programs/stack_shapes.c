// Spends its time in one kind of place that is awkward to unwind. Usage: stack_shapes SHAPE...
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define SECONDS 0.2

// Calls `step` over and over from the caller's own frame.
#define REPEAT(step)                                                       \
    for (double end = thread_seconds() + SECONDS; thread_seconds() < end;) \
        for (int i = 0; i < 20000; i++)                                    \
    step

static volatile int room = 24;

// Little but a prologue and an epilogue, in which the frame pointer is saved and restored.
KEEP static void brief(void)
{
    __asm__ volatile("" ::: "rbx", "r12", "r13", "r14", "r15");
    volatile char sized_late[room];
    sized_late[0] = 0;
}

// Its frame can be found only through RBP, so `brief` must give that back rightly.
KEEP static void calls(void)
{
    volatile char sized_late[room];
    REPEAT(brief());
    sized_late[0] = 0;
}

// Built with -fno-builtin, each call goes through the PLT.
KEEP static void plt(void)
{
    REPEAT(room = abs(room));
}

KEEP static void vdso(void)
{
    struct timespec now;
    REPEAT(clock_gettime(CLOCK_MONOTONIC, &now));
}

KEEP static void handler(int number)
{
    (void)number;
    spin(SECONDS);
}

KEEP static void raise_with(int flags)
{
    struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
}

KEEP static void signal_frame(void)
{
    raise_with(0);
}

KEEP static void signal_stack(void)
{
    stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
    sigaltstack(&stack, NULL);
    raise_with(SA_ONSTACK);
}

KEEP static void called_back(void)
{
    spin(SECONDS);
}

// Makes a function that calls its argument. Its caller keeps a frame pointer in any build.
KEEP static void run_generated(const char *code, size_t size)
{
    volatile char sized_late[room];
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, size);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    ((void (*)(void (*)(void)))page)(called_back);
    sized_late[0] = 0;
}

KEEP static void jit(void)
{
    // push rbp; mov rbp, rsp; call rdi; pop rbp; ret
    run_generated("\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
}

KEEP static void frameless_jit(void)
{
    // push rax; call rdi; pop rax; ret
    run_generated("\x50\xff\xd7\x58\xc3", 5);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        { "calls", calls },
        { "plt", plt },
        { "vdso", vdso },
        { "signal_frame", signal_frame },
        { "signal_stack", signal_stack },
        { "jit", jit },
        { "frameless_jit", frameless_jit },
    };
    for (int i = 1; i < argc; i++) {
        for (size_t j = 0; j < sizeof shapes / sizeof *shapes; j++) {
            if (strcmp(argv[i], shapes[j].name) == 0)
                shapes[j].run();
        }
    }
    return 0;
}
