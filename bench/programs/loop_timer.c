// Times the kernels of loop_kernels.c, with none of payoff's code.
// Usage: loop_timer LIBRARY KERNEL...    Prints, for each: name, first and last address, cycles.
//
// Single-stepping a kernel shows which of its loops is the main one, and how many elements an
// iteration takes. Timing it on two lengths then leaves out all but that loop's steady state.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>

#define LENGTH 1024
#define TRACED_LENGTH 128
#define CODE_BYTES 16384
#define ROUNDS 300
#define CALLS 8
#define CLOCK_MULTIPLIES 3000
#define TRAP_FLAG 0x100

// The constant is passed as an integer and in a vector register; a kernel takes the one it knows.
typedef void kernel(long n, void *out, const void *a, const void *b, long whole, double real);

// Inputs lie a little ahead of the output within a page, so no load seems to follow a store.
static struct {
    _Alignas(4096) char out[8 * LENGTH + 256];
    char a[8 * LENGTH + 256];
    char b[8 * LENGTH + 256];
} arrays;

static double real_constant;
static uintptr_t code, previous;
static long jumps_back[CODE_BYTES]; // by the offset of the jump
static uintptr_t targets[CODE_BYTES];

static void fill(char *array, const char *type)
{
    for (size_t i = 0; i < sizeof arrays.a / 8; i++) {
        for (size_t lane = 0; lane < 8; lane++) {
            long whole = 1 + random() % 255;
            double real = 1 + (double)(whole - 128) / 9973;
            if (!strcmp(type, "f64"))
                ((double *)array)[i] = real;
            else if (!strcmp(type, "f32"))
                ((float *)array)[2 * i + lane % 2] = (float)real;
            else if (!strcmp(type, "i64"))
                ((int64_t *)array)[i] = whole;
            else if (!strcmp(type, "i32"))
                ((int32_t *)array)[2 * i + lane % 2] = (int32_t)whole;
            else
                array[8 * i + lane] = (char)whole;
        }
    }
}

static void prepare(const char *type)
{
    fill(arrays.out, type);
    fill(arrays.a, type);
    fill(arrays.b, type);
    real_constant = 0.7;
    if (!strcmp(type, "f32"))
        memcpy(&real_constant, &(float){ 0.7F }, sizeof(float));
}

static void call(kernel *run, long length)
{
    run(length, arrays.out, arrays.a, arrays.b, 17, real_constant);
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    uintptr_t offset = (uintptr_t)info->si_addr - code;
    if (previous < CODE_BYTES && offset <= previous) {
        jumps_back[previous]++;
        targets[previous] = offset;
    }
    previous = offset;
}

static void trace(kernel *run, long length)
{
    memset(jumps_back, 0, sizeof jumps_back);
    code = (uintptr_t)run;
    previous = CODE_BYTES;
    __writeeflags(__readeflags() | TRAP_FLAG);
    call(run, length);
    __writeeflags(__readeflags() & ~(unsigned long long)TRAP_FLAG);
}

// Gives the iterations for each element, and where the main loop's last instruction is.
static double find_main_loop(kernel *run, size_t *last)
{
    static long fewer[CODE_BYTES];
    trace(run, TRACED_LENGTH);
    memcpy(fewer, jumps_back, sizeof fewer);
    trace(run, 2 * TRACED_LENGTH);
    *last = 0;
    for (size_t at = 0; at < CODE_BYTES; at++) {
        if (jumps_back[at] - fewer[at] > jumps_back[*last] - fewer[*last])
            *last = at;
    }
    return (double)(jumps_back[*last] - fewer[*last]) / TRACED_LENGTH;
}

static uint64_t ticks(void)
{
    _mm_lfence();
    uint64_t now = __rdtsc();
    _mm_lfence();
    return now;
}

// A dependent multiply takes three cycles.
static double cycles_a_tick(void)
{
    uint64_t value = 1, start = ticks();
    for (int i = 0; i < CLOCK_MULTIPLIES / 100; i++)
        __asm__ volatile(".rept 100; imul %0, %0; .endr" : "+r"(value));
    uint64_t middle = ticks();
    return 3.0 * CLOCK_MULTIPLIES / (double)(middle - start - (ticks() - middle));
}

static double ticks_a_call(kernel *run, long length)
{
    call(run, length);
    uint64_t start = ticks();
    for (int i = 0; i < CALLS; i++) {
        call(run, length);
        _mm_lfence();
    }
    return (double)(ticks() - start) / CALLS;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Neighbours only slow a round down, and the very best may have misread the clock: take a decile.
static double cycles_an_element(kernel *run)
{
    static double cycles[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double before = cycles_a_tick();
        double half = ticks_a_call(run, LENGTH / 2), whole = ticks_a_call(run, LENGTH);
        double rate = fmax(before, cycles_a_tick());
        cycles[0][round] = half * rate;
        cycles[1][round] = whole * rate;
    }
    qsort(cycles[0], ROUNDS, sizeof(double), compare);
    qsort(cycles[1], ROUNDS, sizeof(double), compare);
    return (cycles[1][ROUNDS / 10] - cycles[0][ROUNDS / 10]) / (LENGTH / 2.0);
}

int main(int count, char **words)
{
    void *library = count > 1 ? dlopen(words[1], RTLD_NOW) : NULL;
    sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
              NULL);
    for (int i = 2; i < count; i++) {
        kernel *run = library ? (kernel *)dlsym(library, words[i]) : NULL;
        Dl_info place;
        if (!run || !dladdr((void *)run, &place)) {
            fprintf(stderr, "loop_timer: cannot find %s in %s\n", words[i], words[1]);
            return 1;
        }
        prepare(strrchr(words[i], '_') + 1);
        size_t last, start = (size_t)((char *)run - (char *)place.dli_fbase);
        double iterations = find_main_loop(run, &last);
        printf("%s %zu %zu %f\n", words[i], start + targets[last], start + last,
               cycles_an_element(run) / iterations);
    }
}
