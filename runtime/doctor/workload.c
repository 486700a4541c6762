#include "runtime/doctor/workload.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

void count_down(long trips);
void start(char **stack);

// In assembly, so that no compiler can change the count of instructions.
__asm__(".text\n"
        ".globl _start\n"
        ".type _start, @function\n"
        "_start:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined rip\n"
        "    mov %rsp, %rdi\n"
        "    call start\n"
        "    .cfi_endproc\n"
        ".size _start, . - _start\n"
        ".globl count_down\n"
        ".type count_down, @function\n"
        "count_down:\n"
        "    .cfi_startproc\n"
        "    mov %rdi, %rax\n"
        "1:  dec %rax\n"
        "    jnz 1b\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size count_down, . - count_down\n"
        // What a snapshot looks for in the C library: see target/sigframe.h.
        "    mov $15, %eax\n"
        "    syscall\n"
        "    ret");

static long call_kernel(long number, long first, long second)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    return number;
}

static long cpu_milliseconds(void)
{
    struct timespec time = { 0 };
    call_kernel(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, (long)&time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

__attribute__((noinline)) static void spin(long milliseconds, long trips)
{
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        count_down(trips);
}

static long parse_number(const char *digits)
{
    long number = 0;
    while (*digits)
        number = 10 * number + (*digits++ - '0');
    return number;
}

// The stack begins with the number of arguments.
void start(char **stack)
{
    enum workload_task task = (enum workload_task)stack[2][0];
    call_kernel(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (task == WORKLOAD_HELD_SPIN)
        call_kernel(SYS_kill, call_kernel(SYS_getpid, 0, 0), SIGSTOP);
    if (task == WORKLOAD_COUNT)
        count_down(WORKLOAD_TRIPS);
    else
        spin(parse_number(stack[3]), task == WORKLOAD_CALLS ? 1 : WORKLOAD_TRIPS);
    call_kernel(SYS_exit, 0, 0);
}
