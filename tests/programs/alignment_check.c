// Turns on the processor's alignment check for eight aligned loads and one that is not.
// Meanwhile it calls generated code at an odd address, which the simulator has to read.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <x86intrin.h>

#define ALIGNMENT_CHECK (1ULL << 18)

static volatile long numbers[] = { 1, 2, 3, 4, 5, 6, 7, 8 };
static volatile long sum, flags, faults;
static sigjmp_buf way_out;

static __attribute__((noinline)) void set_check(int is_on)
{
    __writeeflags((__readeflags() & ~ALIGNMENT_CHECK) | (is_on ? ALIGNMENT_CHECK : 0));
}

static void on_fault(int number)
{
    set_check(0);
    faults += number == SIGBUS;
    siglongjmp(way_out, 1);
}

int main(void)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // nop, nop, nop, nop; lea 1(%rdi), %rax; ret
    static const char add_one[] = "\x90\x90\x90\x90\x48\x8d\x47\x01\xc3";
    long (*next)(long) = memcpy(code + 1, add_one, sizeof add_one);
    sigaction(SIGBUS, &(struct sigaction){ .sa_handler = on_fault }, NULL);
    if (!sigsetjmp(way_out, 1)) {
        set_check(1);
        for (int i = 0; i < 8; i++)
            sum += next(numbers[i]);
        flags = __readeflags();
        sum += *(volatile int *)((volatile char *)numbers + 1);
        set_check(0);
    }
    printf("sum %ld, flag %s, %ld fault\n", sum, flags & ALIGNMENT_CHECK ? "kept" : "lost", faults);
    return 0;
}
