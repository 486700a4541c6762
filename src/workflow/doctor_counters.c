#include <sys/mman.h>

#undef MAP_TYPE // base/map.h has its own

#include "workflow/doctor_counters.h"

#include <math.h>

#include "base/granules.h"
#include "count/readout.h"
#include "pmu/access.h"

#define ROUNDS 4000000
#define PAGES 4096
#define AREA_BYTES ((size_t)PAGES * PAGE_BYTES)
#define SWEEPS 8
#define AREA_LINES (AREA_BYTES / LINE_BYTES)
#define SWEPT_BYTES (SWEEPS * AREA_BYTES)

// Six instructions a round: a load, a store, a double addition, a single one and the loop's pair.
static void mixed_loop(char *area)
{
    long count = ROUNDS;
    __asm__ volatile("pxor %%xmm0, %%xmm0; pxor %%xmm1, %%xmm1\n"
                     "1: mov (%1), %%rax; mov %%rax, 64(%1)\n"
                     "addsd %%xmm0, %%xmm0; addss %%xmm1, %%xmm1; dec %0; jnz 1b"
                     : "+r"(count)
                     : "r"(area)
                     : "rax", "xmm0", "xmm1", "cc", "memory");
}

// A multiplication takes three cycles on every core of the last ten years.
static void multiply_chain(char *area UNUSED)
{
    long count = ROUNDS;
    __asm__ volatile("1: imul %%eax, %%eax; dec %0; jnz 1b" : "+r"(count) : : "rax", "cc");
}

static void straddling_loads(char *area)
{
    long count = ROUNDS;
    __asm__ volatile("1: mov 60(%1), %%rax; dec %0; jnz 1b"
                     : "+r"(count)
                     : "r"(area)
                     : "rax", "cc");
}

static void toss_coins(char *area UNUSED)
{
    uint64_t state = 1;
    for (long i = 0; i < ROUNDS; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        __asm__ volatile("test %0, %0; js 1f; nop; 1:" : : "r"(state) : "cc");
    }
}

// Triangular numbers meet every line of an area, in an order that defeats prefetchers.
static void scatter_loads(char *area)
{
    for (size_t i = 0; i < SWEEPS * AREA_LINES; i++)
        (void)((volatile char *)area)[i * (i + 1) / 2 % AREA_LINES * LINE_BYTES];
}

static void touch_pages(char *area)
{
    madvise(area, AREA_BYTES, MADV_DONTNEED);
    for (size_t page = 0; page < PAGES; page++)
        ((volatile char *)area)[page * PAGE_BYTES] = 1;
}

static const struct selftest {
    const char *event;
    void (*work)(char *area);
    double expected;
    double tolerance;
} selftests[] = {
    { "page-faults", touch_pages, PAGES, 0.02 },
    { "cycles", multiply_chain, 3.0 * ROUNDS, 0.1 },
    { "instructions", mixed_loop, 6.0 * ROUNDS, 0.01 },
    { "branches", mixed_loop, ROUNDS, 0.01 },
    { "mispredicts", toss_coins, 0.5 * ROUNDS, 0.1 },
    { "loads", mixed_loop, ROUNDS, 0.05 },
    { "stores", mixed_loop, ROUNDS, 0.05 },
    { "dc_misses", scatter_loads, (double)SWEPT_BYTES / LINE_BYTES, 0.25 },
    { "misaligned", straddling_loads, ROUNDS, 0.05 },
    { "flops_dp", mixed_loop, ROUNDS, 0.01 },
    { "flops_sp", mixed_loop, ROUNDS, 0.01 },
    { "flops", mixed_loop, 2.0 * ROUNDS, 0.01 },
};

// The last event's count for a workload; NAN if it cannot be read.
static double count_work(const struct event_plan *plan, size_t first,
                         const struct selftest *selftest, char *area)
{
    int fds[PLAN_MOST_COUNTERS];
    for (size_t i = first; i < plan->counters.count; i++) {
        struct perf_event_attr attr =
            counter_attr(&plan->counters.items[i], &(struct perf_event_attr){ 0 });
        fds[i] = perf_open(&attr, 0, -1);
    }
    selftest->work(area);
    struct board_reading readings[PLAN_MOST_COUNTERS] = { 0 };
    bool is_read = true;
    for (size_t i = first; i < plan->counters.count; i++) {
        is_read &= read(fds[i], &readings[i], sizeof *readings) == sizeof *readings;
        fd_release(&fds[i]);
    }
    return is_read ? event_reading(plan, (uint32_t)plan->events.count - 1, readings).amount : NAN;
}

static struct check judge(const struct selftest *selftest, double count, struct arena *arena)
{
    if (isnan(count))
        return (struct check){ selftest->event, false,
                               "it never got a counter; something else holds them" };
    bool is_right = fabs(count / selftest->expected - 1) <= selftest->tolerance;
    return (struct check){
        selftest->event, is_right,
        arena_printf(
            arena, "counted %.0f where %.0f were due%s", count, selftest->expected,
            is_right ? ""
                     : ". Do not trust it here; its code can be set under [events] in .payoffrc")
    };
}

static struct error *run_selftest(struct event_plan *plan, const struct selftest *selftest,
                                  char *area, struct doctor_report *doctor_report)
{
    size_t first = plan->counters.count;
    TRY(event_plan_add(plan, selftest->event));
    const char *absence = arena_strdup(&doctor_report->arena, vec_last(&plan->events)->absence);
    vec_push(&doctor_report->checks,
             absence
                 ? (struct check){ selftest->event, false, absence }
                 : judge(selftest, count_work(plan, first, selftest, area), &doctor_report->arena));
    return NULL;
}

struct error *counter_selftests_run(struct event_plan *plan, struct doctor_report *doctor_report)
{
    char *area = mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return error_errno("cannot allocate memory for the workloads");
    madvise(area, AREA_BYTES, MADV_NOHUGEPAGE);
    touch_pages(area);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < ARRAY_SIZE(selftests); i++)
        error = run_selftest(plan, &selftests[i], area, doctor_report);
    munmap(area, AREA_BYTES);
    return error;
}
