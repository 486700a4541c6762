// Connects the library to payoff, and removes the traces of how it was loaded.
#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "runtime/confinement/confinement.h"
#include "runtime/preload/any_glibc.h"
#include "runtime/preload/preload.h"

// Strict mode is for small programs, and reading a large one would add to its time and memory.
#define MOST_CODE_SEARCHED (8 << 20)

static struct channel *channel;
static pid_t own_pid;

bool preload_wants(enum channel_feature feature)
{
    return channel && (channel->features & feature);
}

struct message_tallies *preload_message_tallies(void)
{
    return preload_wants(CHANNEL_COUNTS_MESSAGES) ? &channel->messages : NULL;
}

uint64_t preload_now(void)
{
    struct timespec now = { 0 };
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool claim_slot(uint64_t *position)
{
    *position = atomic_load(&channel->head);
    do {
        if ((int64_t)(*position - atomic_load(&channel->tail)) >= CHANNEL_SLOTS)
            return false;
    } while (!atomic_compare_exchange_weak(&channel->head, position, *position + 1));
    return true;
}

bool preload_post(enum channel_kind kind, const void *body, size_t size)
{
    if (!channel)
        return false;
    uint64_t position;
    if (!claim_slot(&position)) {
        channel->dropped[kind]++;
        return false;
    }
    struct channel_record *record = &channel->slots[position % CHANNEL_SLOTS];
    record->time = preload_now();
    record->pid = own_pid;
    record->kind = kind;
    memcpy(record->body, body, size);
    atomic_store_explicit(&record->stamp, position + 1, memory_order_release);
    return true;
}

static void note_pid(void)
{
    own_pid = glibc_forked_pid();
}

// strtol() needs the locale, which is not set up yet.
static int take_number(const char **text)
{
    int number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = 10 * number + (**text - '0');
    return number;
}

static void connect_to_payoff(const char *descriptors)
{
    close(take_number(&descriptors));
    descriptors++;
    int fd = take_number(&descriptors);
    void *memory = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    own_pid = getpid();
    if (memory == MAP_FAILED || pthread_atfork(NULL, NULL, note_pid) != 0)
        return;
    channel = memory;
    if (preload_wants(CHANNEL_TRACKS_HEAP) &&
        payoff_foresee_confinement(MOST_CODE_SEARCHED) == CONFINEMENT_CLOCK) {
        channel->features &= ~(uint32_t)CHANNEL_TRACKS_HEAP;
        channel->may_lose_clock = true;
    }
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Before glibc 2.34, libpthread takes the first place from this library, and so another's
// constructor may have made a copy of the environment.
static void remove_from_copy(const char *variable)
{
    char **entry = environ;
    while (entry && *entry && *entry != variable)
        entry++;
    for (; entry && *entry; entry++)
        entry[0] = entry[1];
}

static void remove_variable(char **environment, char *variable)
{
    if (environ != environment)
        remove_from_copy(variable);
    memset(variable, 0, strlen(variable));
}

// Some runtimes find the auxiliary vector by walking past the end of the environment. So the two
// words that are left over become an entry of it that means nothing.
static void remove_own_variables(char **environment, char **end)
{
    remove_variable(environment, end[-1]);
    if (end - environment < 2 || !starts_with(end[-2], "LD_PRELOAD=/proc/")) {
        end[-1] = NULL;
        return;
    }
    remove_variable(environment, end[-2]);
    end[-2] = NULL;
    end[-1] = (char *)AT_IGNORE;
}

__attribute__((constructor(101))) static void start(int count, char **arguments, char **environment)
{
    (void)count;
    (void)arguments;
    char **end = environment;
    while (*end)
        end++;
    if (end == environment || !starts_with(end[-1], PRELOAD_VARIABLE))
        return;
    int saved_errno = errno;
    connect_to_payoff(end[-1] + strlen(PRELOAD_VARIABLE));
    remove_own_variables(environment, end);
    errno = saved_errno;
}
