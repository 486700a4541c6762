// Times the kernels of loop_kernels.c, with none of payoff's code.
// Usage: loop_timer                          Prints how many instructions a cycle the core issues.
//        loop_timer WIDTH LIBRARY KERNEL...  Prints each one's name, first and last address,
//        cycles.
//
// Single-stepping a kernel shows which of its loops is the main one, and how many elements an
// iteration takes. Timing it on two lengths then leaves out all but that loop's steady state.
// The core's other thread can halve its speed, so only rounds in which it had its WIDTH count.

#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>

#define LENGTH 1024
#define TRACED_LENGTH 128
#define CODE_BYTES 16384
#define PASSES 5
#define QUIET_ROUNDS 80
#define ROUND_TICKS 250000
#define CLOCK_TOLERANCE 0.005
#define WIDTH_ROUNDS 400000
#define MOST_ROUNDS 200000
#define QUIET_SHARE 0.97
#define CALLS 16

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

struct subject {
    const char *name;
    kernel *run;
    size_t address;     // in its library
    double half, whole; // the fewest cycles that a call has taken, at each length
};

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

static void prepare(const char *name)
{
    const char *type = strrchr(name, '_') + 1;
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

// Zeroing takes a slot and no unit.
static double issue_width(void)
{
    double rate = cycles_a_tick();
    uint64_t start = ticks();
    for (int i = 0; i < 100; i++)
        __asm__ volatile(".rept 150; xor %%eax, %%eax; xorps %%xmm0, %%xmm0; .endr"
                         :
                         :
                         : "eax", "xmm0");
    uint64_t end = ticks();
    return 100 * 300 / ((double)(end - start - (ticks() - end)) * fmax(rate, cycles_a_tick()));
}

static double ticks_a_call(kernel *run, long length)
{
    double least = INFINITY;
    for (uint64_t end = ticks() + ROUND_TICKS, start; (start = ticks()) < end;) {
        for (int i = 0; i < CALLS; i++) {
            call(run, length);
            _mm_lfence();
        }
        least = fmin(least, (double)(ticks() - start) / CALLS);
    }
    return least;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The very best may have misread the clock.
static double full_width(void)
{
    static double widths[WIDTH_ROUNDS];
    for (int round = 0; round < WIDTH_ROUNDS; round++)
        widths[round] = issue_width();
    qsort(widths, WIDTH_ROUNDS, sizeof(double), compare);
    return widths[WIDTH_ROUNDS - WIDTH_ROUNDS / 1000];
}

// The kernel runs on while the core is shared: after any other work, a loop over arrays can take
// ten milliseconds to reach its steady pace. Noise only slows it, so its best round counts.
static void time_kernel(struct subject *subject, double width)
{
    double before = cycles_a_tick();
    for (int quiet = 0, round = 0; quiet < QUIET_ROUNDS; round++) {
        if (round == MOST_ROUNDS)
            errx(1, "the core is never quiet; try again later");
        double half = ticks_a_call(subject->run, LENGTH / 2);
        double whole = ticks_a_call(subject->run, LENGTH);
        double after = fmax(cycles_a_tick(), cycles_a_tick());
        bool is_quiet = fmax(issue_width(), issue_width()) >= QUIET_SHARE * width;
        if (is_quiet && fabs(after / before - 1) < CLOCK_TOLERANCE) {
            subject->half = fmin(subject->half, half * after);
            subject->whole = fmin(subject->whole, whole * after);
            quiet++;
        }
        before = after;
    }
}

static struct subject find_subject(void *library, const char *name)
{
    kernel *run = (kernel *)dlsym(library, name);
    Dl_info place;
    if (!run || !dladdr((void *)run, &place))
        errx(1, "cannot find %s", name);
    size_t address = (size_t)((char *)run - (char *)place.dli_fbase);
    return (struct subject){ name, run, address, INFINITY, INFINITY };
}

static void report(const struct subject *subject)
{
    size_t last;
    prepare(subject->name);
    double iterations = find_main_loop(subject->run, &last) * LENGTH / 2;
    printf("%s %zu %zu %f\n", subject->name, subject->address + targets[last],
           subject->address + last, (subject->whole - subject->half) / iterations);
}

int main(int count, char **words)
{
    if (count < 4) {
        printf("%f\n", full_width());
        return 0;
    }
    double width = strtod(words[1], NULL);
    void *library = dlopen(words[2], RTLD_NOW);
    if (!library)
        errx(1, "%s", dlerror());
    struct subject subjects[count - 3];
    for (int i = 3; i < count; i++)
        subjects[i - 3] = find_subject(library, words[i]);

    for (int pass = 0; pass < PASSES; pass++) {
        for (int i = 0; i < count - 3; i++) {
            prepare(subjects[i].name);
            time_kernel(&subjects[i], width);
        }
    }
    sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
              NULL);
    for (int i = 0; i < count - 3; i++)
        report(&subjects[i]);
}
