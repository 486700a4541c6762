// Each function loses its time in one way. None has a loop of its own.
//
//     replayed kinds SECONDS     runs them in turns
//     replayed calls SECONDS     makes a system call every few hundred instructions
//     replayed threads SECONDS   starts two threads for each batch, which count in one line
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#define CALLED __attribute__((noipa))
#define NODES (1 << 19)

static struct node {
    char name[56];
    uint64_t next;
} nodes[NODES];

static uint8_t coins[1 << 18];
static _Alignas(64) uint64_t counters[2];

CALLED static uint64_t chase(uint64_t n, uint64_t at)
{
    (void)n;
    return nodes[at % NODES].next; // the miss
}

CALLED static uint64_t toss(uint64_t n, uint64_t sum)
{
    if (coins[n % sizeof coins]) { // the toss
        __asm__ volatile(".rept 8\n add $1, %0\n .endr" : "+r"(n));
        return sum + n;
    }
    return sum ^ n;
}

CALLED static uint64_t multiply(uint64_t n, uint64_t product)
{
    __asm__ volatile(".rept 40\n imul %1, %0\n .endr" : "+r"(product) : "r"(n | 1));
    return product;
}

CALLED static uint64_t call_kernel(uint64_t n, uint64_t sum)
{
    long call = SYS_getuid;
    __asm__ volatile(".rept 300\n imul %1, %1\n .endr\n syscall"
                     : "+a"(call), "+r"(n)
                     :
                     : "rcx", "r11");
    return sum;
}

CALLED static uint64_t read_counter(uint64_t n, uint64_t sum)
{
    __asm__ volatile(".rept 40\n imul %0, %0\n .endr\n rdtsc\n xor %%eax, %%eax\n xor %%edx, %%edx"
                     : "+r"(n)
                     :
                     : "rax", "rdx");
    return sum;
}

CALLED static uint64_t count(uint64_t n, uint64_t which)
{
    __atomic_fetch_add(&counters[which], n, __ATOMIC_RELAXED);
    return which;
}

CALLED static uint64_t repeat(uint64_t (*step)(uint64_t, uint64_t), uint64_t times, uint64_t value)
{
    static _Thread_local uint64_t done;
    for (uint64_t n = done, end = done += times; n < end; n++)
        value = step(n, value);
    return value;
}

static void run_kinds(void)
{
    static uint64_t at;
    at = repeat(chase, 3000, at);
    repeat(toss, 40000, 0);
    repeat(multiply, 5000, 1);
    repeat(read_counter, 2500, 0);
}

static void run_calls(void)
{
    repeat(call_kernel, 100, 0);
}

static void *run_counter(void *which)
{
    repeat(count, 500000, (uintptr_t)which);
    return NULL;
}

static void run_threads(void)
{
    pthread_t threads[2];
    for (uintptr_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run_counter, (void *)i);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void make_data(void)
{
    for (uint64_t i = 0; i < NODES; i++)
        nodes[i].next = (i * 1664525 + 1013904223) % NODES;
    for (size_t i = 0; i < sizeof coins; i++)
        coins[i] = random() & 1;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    void (*run)(void) = !strcmp(argv[1], "kinds")   ? run_kinds
                        : !strcmp(argv[1], "calls") ? run_calls
                                                    : run_threads;
    if (run == run_kinds)
        make_data();
    for (clock_t end = clock() + (clock_t)(atof(argv[2]) * CLOCKS_PER_SEC); clock() < end;)
        run();
    return 0;
}
