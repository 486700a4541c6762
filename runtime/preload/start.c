// Connects the library to payoff, and removes the traces of how it was loaded.
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/confinement/confinement.h"
#include "runtime/preload/allocator.h"
#include "runtime/preload/any_glibc.h"
#include "runtime/preload/exec.h"
#include "runtime/preload/heap.h"
#include "runtime/preload/inherit.h"
#include "runtime/preload/operator_new.h"
#include "runtime/preload/preload.h"

// Strict mode is for small programs, and reading a large one would add to its time and memory.
#define MOST_CODE_SEARCHED (8 << 20)

static struct channel *channel;
static uint32_t features;
static pid_t own_pid;

bool preload_wants(enum channel_feature feature)
{
    return features & feature;
}

struct message_tallies *preload_message_tallies(void)
{
    return preload_wants(CHANNEL_COUNTS_MESSAGES) ? &channel->messages : NULL;
}

uint64_t preload_now(void)
{
    struct timespec now = { 0 };
    glibc_read_clock(&now);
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

// If payoff has ended, another process may have its id by now.
static int open_channel(const char *address)
{
    char link[CHANNEL_ADDRESS_SIZE] = "", target[CHANNEL_ADDRESS_SIZE] = "";
    const char *comma = strchr(address, ',');
    if (!comma || comma - address >= CHANNEL_ADDRESS_SIZE)
        return -1;
    memcpy(link, address, (size_t)(comma - address));
    if (readlink(link, target, sizeof target - 1) < 0 || strcmp(target, comma + 1) != 0)
        return -1;
    return (int)syscall(SYS_openat, AT_FDCWD, link, O_RDWR | O_CLOEXEC);
}

static int take_descriptors(const char *descriptors)
{
    close(take_number(&descriptors));
    descriptors++;
    return take_number(&descriptors);
}

static bool connect_to_payoff(const char *address)
{
    int fd = address[0] == '/' ? open_channel(address) : take_descriptors(address);
    if (fd < 0)
        return false;
    void *memory = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    own_pid = getpid();
    if (memory == MAP_FAILED || pthread_atfork(NULL, NULL, note_pid) != 0)
        return false;
    channel = memory;
    return true;
}

static void start_features(bool has_plain_exec)
{
    features = channel->features;
    enum confinement confinement = payoff_foresee_confinement(MOST_CODE_SEARCHED);
    if (confinement == CONFINEMENT_NONE && has_plain_exec)
        inherit_enable(channel);
    if (confinement == CONFINEMENT_CLOCK && preload_wants(CHANNEL_TRACKS_HEAP))
        channel->may_lose_clock = true;
    if (confinement == CONFINEMENT_CLOCK || !allocator_is_in_use())
        features &= ~(uint32_t)CHANNEL_TRACKS_HEAP;
    if (!preload_wants(CHANNEL_TRACKS_HEAP))
        return;
    struct heap_start start = { getauxval(AT_ENTRY) };
    preload_post(CHANNEL_NEW_HEAP, &start, sizeof start);
    operator_new_track();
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
    if (end - environment < 2 || !starts_with(end[-2], "LD_PRELOAD=/")) {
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
    bool has_plain_exec = exec_find_real();
    if (connect_to_payoff(end[-1] + strlen(PRELOAD_VARIABLE)))
        start_features(has_plain_exec);
    remove_own_variables(environment, end);
    errno = saved_errno;
}
