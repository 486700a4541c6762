// Code whose true costs are known, from running the same instructions on harmless data.
//
//     known_costs                 lists the cases
//     known_costs CASE SECONDS    runs one
//     known_costs CASE truth      prints the nanoseconds that a batch takes in each setting
//
// The settings are: as it is; with a table that fits L1; also with the choices that branches depend
// on sorted; and also calling few functions in place of many.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CALLED __attribute__((noipa))
#define KEEP_BRANCH() __asm__ volatile("")
#define BATCH 65536
#define ROUNDS 9
#define BURST_SECONDS 0.008
#define SMALL_BYTES 8192
#define MIB (1 << 20)

struct record {
    uint64_t key;
    uint64_t zero;
    uint32_t next;
    uint32_t count;
    char name[40];
};

static struct record *table;
static uint32_t mask;
static uint32_t callee_mask;
static volatile uint32_t neighbour_distance;
static _Thread_local uint32_t is_neighbour;
static uint8_t random_choices[BATCH], sorted_choices[BATCH];
static const uint8_t *choices;
static volatile uint64_t sink;

static uint32_t scramble(uint64_t n)
{
    n *= 0x9e3779b97f4a7c15;
    return (uint32_t)((n ^ n >> 29) * 0xbf58476d1ce4e5b9 >> 32);
}

static uint8_t choice(uint64_t n)
{
    return choices[n % BATCH];
}

// Neither cause.

CALLED static uint64_t mix(uint64_t sum, int rounds)
{
    while (rounds--)
        sum = (sum ^ sum >> 7) * 0x2545f4914f6cdd1d;
    return sum;
}

CALLED static uint64_t chain(uint64_t n, uint64_t sum)
{
    return mix(sum + n, 6);
}

CALLED static uint64_t wide(uint64_t n, uint64_t sum)
{
    static uint64_t cells[32];
#pragma GCC unroll 32
    for (int i = 0; i < 32; i++) {
        uint64_t cell = n + (uint64_t)i;
        __asm__("" : "+r"(cell));
        cells[i] = cell ^ n;
    }
    __asm__("" : : "m"(cells));
    return sum;
}

CALLED static uint64_t divide(uint64_t n, uint64_t sum)
{
    return (sum | 1ul << 60) / (n % 7 + 3) + n;
}

// Mispredictions.

CALLED static uint64_t filter(uint64_t n, uint64_t sum)
{
    if (choice(n) < 128) {
        KEEP_BRANCH();
        return sum * 3 + n;
    }
    return sum ^ n;
}

CALLED static uint64_t rare(uint64_t n, uint64_t sum)
{
    if (choice(n) < 24) {
        KEEP_BRANCH();
        return mix(n, 2) + sum;
    }
    return mix(n + 1, 2) ^ sum;
}

CALLED static uint64_t descend(unsigned path, int depth)
{
    if (!depth)
        return path;
    if (path & 1) {
        KEEP_BRANCH();
        return descend(path >> 1, depth - 1) * 5;
    }
    return descend(path >> 1, depth - 1) ^ 9;
}

CALLED static uint64_t recursion(uint64_t n, uint64_t sum)
{
    return sum + descend(choice(n), 8);
}

#define METHOD(number)                                   \
    CALLED static uint64_t method_##number(uint64_t sum) \
    {                                                    \
        return sum * (2 * number + 3) + number;          \
    }
// clang-format off
METHOD(0) METHOD(1) METHOD(2) METHOD(3) METHOD(4) METHOD(5) METHOD(6) METHOD(7)

CALLED static uint64_t methods(uint64_t n, uint64_t sum)
// clang-format on
{
    static uint64_t (*const all[])(uint64_t) = { method_0, method_1, method_2, method_3,
                                                 method_4, method_5, method_6, method_7 };
    return all[choice(n) / 32](sum) + 1;
}

CALLED static uint64_t interpreter(uint64_t n, uint64_t sum)
{
    switch (choice(n) / 43) {
    case 0:
        return mix(sum, 3) + 1;
    case 1:
        return mix(sum + n, 3) + 2;
    case 2:
        return mix(sum ^ n, 3) + 3;
    case 3:
        return mix(sum - n, 3) + 4;
    case 4:
        return mix(~sum, 3) + 5;
    default:
        return mix(sum * 3, 3) + 6;
    }
}

static int compare_bytes(const void *a, const void *b)
{
    return *(const uint8_t *)a - *(const uint8_t *)b;
}

CALLED static uint64_t library_search(uint64_t n, uint64_t sum)
{
    static uint8_t bytes[256];
    static void *(*volatile search)(const void *, const void *, size_t, size_t,
                                    int (*)(const void *, const void *)) = bsearch;
    for (int i = 0; !bytes[255]; i++)
        bytes[i] = (uint8_t)i;
    uint8_t key = choice(n);
    return sum + (uintptr_t)search(&key, bytes, sizeof bytes, 1, compare_bytes);
}

// Memory.

CALLED static uint64_t lookup(uint64_t n, uint64_t sum)
{
    return sum + table[scramble(n) & mask].key;
}

CALLED static uint64_t lookup_and_mix(uint64_t n, uint64_t sum)
{
    return mix(sum + table[scramble(n) & mask].key, 40);
}

CALLED static uint64_t chase(uint64_t n, uint64_t sum)
{
    (void)n;
    return table[sum & mask].next;
}

CALLED static uint64_t scatter(uint64_t n, uint64_t sum)
{
    table[scramble(n) & mask].count += (uint32_t)n;
    return sum;
}

CALLED static uint64_t stream(uint64_t n, uint64_t sum)
{
    return sum + table[n & mask].key;
}

CALLED static uint64_t library_copy(uint64_t n, uint64_t sum)
{
    static struct record copies[4];
    static volatile size_t size = sizeof copies;
    memcpy(copies, &table[scramble(n) & mask & ~3u], size);
    return sum + copies[0].key;
}

CALLED static uint64_t plain_loop(uint64_t n, uint64_t sum)
{
    if (n % 4096)
        return sum;
    for (uint32_t i = 0; i < 16384; i++)
        sum += table[(n + i * 67) & mask].key;
    return sum;
}

__attribute__((optimize("O3"))) CALLED static uint64_t triad(uint64_t n, uint64_t sum)
{
    if (n % 64)
        return sum;
    uint64_t words = (mask + 1ul) * sizeof *table / sizeof(double) / 4;
    double *restrict a = (double *)table + n * 4 % words, *restrict b = a + words,
                     *restrict c = b + words;
    for (int i = 0; i < 256; i++)
        a[i] = b[i] + c[i];
    return sum;
}

// The neighbour's counter is in the same line, or in another with a small table.
CALLED static uint64_t shared_line(uint64_t n, uint64_t sum)
{
    static _Alignas(128) uint64_t counters[32];
    __atomic_fetch_add(&counters[is_neighbour * neighbour_distance], n, __ATOMIC_RELAXED);
    return mix(sum, 4);
}

// Both.

CALLED static uint64_t branch_on_miss(uint64_t n, uint64_t sum)
{
    if (table[scramble(n) & mask].zero + choice(n) < 128) {
        KEEP_BRANCH();
        return sum * 3 + n;
    }
    return sum ^ n;
}

CALLED static uint64_t tree(uint64_t n, uint64_t sum)
{
    uint32_t node = scramble(n);
    for (unsigned path = choice(n) | 256; path > 15; path >>= 1) {
        if ((table[node & mask].zero + path) & 1) {
            KEEP_BRANCH();
            node = node * 69069 + 1;
        } else {
            node = node * 1664525 + 7;
        }
    }
    return sum + node;
}

CALLED static uint64_t three_kinds(uint64_t n, uint64_t sum)
{
    static uint64_t node;
    if (n % 4 == 0)
        node = chase(n, node);
    return chain(n, filter(n, sum + node));
}

// Fetching code: 64 functions of 8 KiB each, with nothing in them to mispredict.

__asm__(
    ".pushsection .text\n .p2align 13\n .type callees, @function\n callees:\n"
    ".rept 64\n"
    ".rept 290\n add $1000, %rdi\n xor $2000, %rsi\n add $3000, %rdx\n xor $4000, %rcx\n .endr\n"
    "mov %rdi, %rax\n ret\n .p2align 13\n"
    ".endr\n .size callees, . - callees\n .popsection");
extern const char callees[];

CALLED static uint64_t large_code(uint64_t n, uint64_t sum)
{
    if (n % 16)
        return sum;
    return ((uint64_t(*)(uint64_t))(callees + 8192 * (n / 16 & callee_mask)))(sum);
}

static const struct known_case {
    const char *name;
    uint64_t (*step)(uint64_t n, uint64_t sum);
    size_t table_bytes;
    int has_neighbour; // another thread is at work
} cases[] = {
    { "chain", chain, 0, 0 },
    { "wide", wide, 0, 0 },
    { "divide", divide, 0, 0 },
    { "filter", filter, 0, 0 },
    { "rare", rare, 0, 0 },
    { "recursion", recursion, 0, 0 },
    { "methods", methods, 0, 0 },
    { "interpreter", interpreter, 0, 0 },
    { "library_search", library_search, 0, 0 },
    { "lookup", lookup, 128 * MIB, 0 },
    { "lookup_in_cache", lookup, 4 * MIB, 0 },
    { "lookup_and_mix", lookup_and_mix, 128 * MIB, 0 },
    { "chase", chase, 64 * MIB, 0 },
    { "scatter", scatter, 64 * MIB, 0 },
    { "stream", stream, 128 * MIB, 0 },
    { "library_copy", library_copy, 64 * MIB, 0 },
    { "plain_loop", plain_loop, 64 * MIB, 0 },
    { "triad", triad, 128 * MIB, 0 },
    { "branch_on_miss", branch_on_miss, 64 * MIB, 0 },
    { "tree", tree, 4 * MIB, 0 },
    { "three_kinds", three_kinds, 4 * MIB, 0 },
    { "large_code", large_code, 0, 0 },
    { "among_threads", interpreter, 0, 1 },
    { "shared_line", shared_line, 0, 1 },
};

enum setting {
    AS_IT_IS,
    SMALL,
    SORTED,
    NEAR,
    SETTINGS
};

static void choose(const struct known_case *known, enum setting setting)
{
    size_t bytes = setting < SMALL && known->table_bytes ? known->table_bytes : SMALL_BYTES;
    mask = (uint32_t)(bytes / sizeof *table - 1);
    neighbour_distance = setting < SMALL ? 1 : 16;
    choices = setting < SORTED ? random_choices : sorted_choices;
    callee_mask = setting < NEAR ? 63 : 0;
}

static void make_data(const struct known_case *known)
{
    choose(known, AS_IT_IS);
    table = aligned_alloc(64, (mask + 1ul) * sizeof *table);
    for (uint32_t i = 0; i <= mask; i++)
        table[i] = (struct record){ .key = i, .next = (i * 1664525 + 1013904223) & mask };
    for (uint32_t i = 0; i < BATCH; i++)
        sorted_choices[i] = random_choices[i] = (uint8_t)random();
    qsort(sorted_choices, BATCH, 1, compare_bytes);
}

static double cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// Gives the seconds for a batch.
CALLED static double run(const struct known_case *known, double seconds)
{
    static _Thread_local uint64_t done;
    uint64_t sum = sink, first = done;
    double began = cpu_time(), now = began;
    for (; now < began + seconds; now = cpu_time(), done++) {
        for (uint64_t n = done * BATCH, end = n + BATCH; n < end; n++)
            sum = known->step(n, sum);
    }
    sink = sum;
    return (now - began) / (double)(done - first);
}

static void *run_neighbour(void *known)
{
    is_neighbour = 1;
    run(known, 1e9);
    return NULL;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The settings take turns, as the machine's speed wanders. Each first warms the caches.
static void print_truth(const struct known_case *known)
{
    double times[SETTINGS][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (enum setting setting = AS_IT_IS; setting < SETTINGS; setting++) {
            choose(known, setting);
            run(known, setting == AS_IT_IS ? 2 * BURST_SECONDS : BURST_SECONDS / 8);
            times[setting][round] = run(known, BURST_SECONDS);
        }
    }
    for (enum setting setting = AS_IT_IS; setting < SETTINGS; setting++) {
        qsort(times[setting], ROUNDS, sizeof(double), compare_doubles);
        printf("%.0f\n", 1e9 * times[setting][ROUNDS / 2]);
    }
}

static void run_case(const struct known_case *known, const char *how)
{
    make_data(known);
    pthread_t thread;
    if (known->has_neighbour)
        pthread_create(&thread, NULL, run_neighbour, (void *)known);
    if (!strcmp(how, "truth"))
        print_truth(known);
    else
        run(known, atof(how));
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (argc < 3)
            puts(cases[i].name);
        else if (!strcmp(argv[1], cases[i].name))
            run_case(&cases[i], argv[2]);
    }
    return 0;
}
