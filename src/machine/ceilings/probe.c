#include "machine/ceilings/probe.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/random.h"

#define CLOCK_READINGS 200
#define BRANCHES 64
#define EXCHANGES 1000

char *probe_map(size_t size, bool wants_huge_pages)
{
    size = roundup(size, HUGE_PAGE_BYTES);
    char *mapped = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    char *aligned = mapped + -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    madvise(aligned, size, wants_huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return aligned;
}

struct reading reading_of_time(struct timing timing, double steps)
{
    return (struct reading){ timing.ns / steps, timing.cycles / steps, false };
}

static struct reading probe_clock(void)
{
    double ghz = 0;
    for (int i = 0; i < CLOCK_READINGS; i++)
        ghz = fmax(ghz, stopwatch_ghz());
    return (struct reading){ ghz, NAN, false };
}

struct random_bits {
    struct random random;
    uint64_t mask; // of the bits that are left to chance
};

// One branch on each bit of a word, each at an address of its own.
static void branch_on_bits(uint64_t iterations, void *data)
{
    struct random_bits *random_bits = data;
    while (iterations--) {
        uint64_t bits =
            (random_next(&random_bits->random) & random_bits->mask) ^ 0x5555555555555555;
        __asm__ volatile(".rept %c1\n"
                         "add %0, %0\n"
                         "jc 1f\n"
                         "nop\n"
                         "1: .p2align 4\n"
                         ".endr"
                         : "+r"(bits)
                         : "i"(BRANCHES));
    }
}

// Half the branches are taken either way. By chance, half are mispredicted; otherwise none.
static struct reading probe_misprediction(const struct probe_state *probe_state)
{
    struct random_bits fair = { { probe_state->pass }, UINT64_MAX };
    struct random_bits loaded = { { probe_state->pass }, 0 };
    struct timing by_chance = stopwatch_measure(branch_on_bits, &fair, NULL);
    struct timing foreseen = stopwatch_measure(branch_on_bits, &loaded, NULL);
    by_chance.cycles -= foreseen.cycles;
    by_chance.ns -= foreseen.ns;
    return reading_of_time(by_chance, BRANCHES / 2.0);
}

// Apart by two lines, which some processors fetch in pairs.
struct ping_pong_thread {
    _Alignas(2 * LINE_BYTES) atomic_uint_fast64_t *ball;
    uint64_t turn;
};

static void play_ping_pong(uint64_t iterations, void *data)
{
    struct ping_pong_thread *ping_pong_thread = data;
    for (; iterations--; ping_pong_thread->turn += 2) {
        while (atomic_load_explicit(ping_pong_thread->ball, memory_order_acquire) !=
               ping_pong_thread->turn)
            continue;
        atomic_store_explicit(ping_pong_thread->ball, ping_pong_thread->turn + 1,
                              memory_order_release);
    }
}

static struct reading probe_core_to_core(const struct probe_state *probe_state, enum kernel kinship)
{
    static struct {
        _Alignas(2 * LINE_BYTES) atomic_uint_fast64_t ball;
    } court;
    court.ball = 0;
    struct ping_pong_thread ping_pong_threads[] = { { &court.ball, 0 }, { &court.ball, 1 } };
    struct pool_worker members[] = {
        { probe_state->plan->cpus.items[0], &ping_pong_threads[0] },
        { probe_state->plan->partners[kinship], &ping_pong_threads[1] },
    };
    struct pool_job job = { play_ping_pong, NULL, EXCHANGES, 5, members, ARRAY_SIZE(members) };
    struct timing timing;
    if (!worker_pool_time(&job, &timing))
        return NO_READING;
    struct reading reading = reading_of_time(timing, 2);
    reading.is_disturbed = timing.is_noisy;
    return reading;
}

struct reading probe_ceiling(struct probe_state *probe_state, const struct planned_ceiling *ceiling)
{
    switch (ceiling->key.quantity) {
    case QUANTITY_CLOCK:
        return probe_clock();
    case QUANTITY_BANDWIDTH:
        return probe_bandwidth(probe_state, ceiling);
    case QUANTITY_LATENCY:
        return probe_latency(probe_state, ceiling);
    case QUANTITY_TLB_REACH:
    case QUANTITY_TLB_MISS:
        return probe_tlb(probe_state, ceiling);
    case QUANTITY_MISPREDICTION:
        return probe_misprediction(probe_state);
    case QUANTITY_CORE_TO_CORE:
        return probe_core_to_core(probe_state, ceiling->key.kernel);
    default:
        return probe_flops(probe_state, ceiling);
    }
}
