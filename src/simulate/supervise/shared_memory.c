#include "simulate/supervise/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#undef MAP_TYPE // base/map.h has its own

#include "base/granules.h"
#include "simulate/translate/code_cache.h"
#include "target/inject.h"
#include "target/memory.h"
#include "target/tracee.h"

#define PREFERRED_ADDRESS UINT64_C(0x200000000000)
#define ROOM_FOR_SLOTS (UINT64_C(1) << 42)

static long create_file(struct injector *injector)
{
    static const char name[sizeof(uint64_t)] = "payoff";
    uint64_t place = injector->regs.rsp - RED_ZONE_SIZE - sizeof name;
    char former[sizeof name];
    if (memory_read(injector->tid, place, former, sizeof former) != sizeof former ||
        !tracee_write(injector->tid, place, name, sizeof name))
        return -1;
    long fd = INJECT(injector, SYS_memfd_create, place, MFD_CLOEXEC);
    int errnum = errno;
    tracee_write(injector->tid, place, former, sizeof former);
    errno = errnum;
    return fd;
}

static struct error *explain_size(struct error *error)
{
    if (error->errnum == ENOMEM)
        return error_advise(error,
                            "It takes little memory but many addresses: ulimit -v unlimited");
    return error->errnum == EFBIG ? error_advise(error, "Run ulimit -f unlimited") : error;
}

// The kernel gives huge pages only to a mapping that is aligned for them.
static void *map_aligned(int fd, size_t size)
{
    uint8_t *room =
        mmap(NULL, size + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return room;
    size_t lead = -(uintptr_t)room % HUGE_PAGE_BYTES;
    munmap(room, lead);
    munmap(room + lead + size, HUGE_PAGE_BYTES - lead);
    return mmap(room + lead, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
}

static struct error *map_in_payoff(struct shared_memory *memory, pid_t tid, long their_fd)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%ld", tid, their_fd);
    memory->fd = open(path, O_RDWR | O_CLOEXEC);
    if (memory->fd < 0)
        return error_errno("cannot open %s", path);
    void *front = MAP_FAILED;
    if (ftruncate(memory->fd, (off_t)memory->size) == 0)
        front = map_aligned(memory->fd, memory->front_size);
    if (front == MAP_FAILED)
        return explain_size(error_errno("cannot make the simulator's memory"));
    memory->front = front;
    return NULL;
}

static struct error *map_in_program(struct shared_memory *memory, struct injector *injector,
                                    long fd)
{
    long address = INJECT(injector, SYS_mmap, PREFERRED_ADDRESS, memory->size,
                          PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, (uint64_t)fd, 0);
    if (address < 0)
        return explain_size(error_errno("cannot map the simulator's memory"));
    memory->address = (uint64_t)address;
    if (INJECT(injector, SYS_madvise, memory->address, memory->size, MADV_DONTFORK) < 0 ||
        INJECT(injector, SYS_madvise, memory->address, memory->size, MADV_DONTDUMP) < 0 ||
        INJECT(injector, SYS_mprotect, memory->address, CODE_CACHE_SIZE, PROT_READ | PROT_EXEC) < 0)
        return error_errno("cannot make the simulator's code executable");
    return NULL;
}

struct error *shared_memory_init(struct shared_memory *memory, const struct models_plan *plan,
                                 pid_t tid)
{
    *memory = (struct shared_memory){
        .fd = -1,
        .front_size = CODE_CACHE_SIZE + models_shared_size(plan),
        .slot_size = sizeof(struct guest_thread) + models_thread_size(plan),
    };
    memory->slot_limit = (uint32_t)(ROOM_FOR_SLOTS / memory->slot_size);
    memory->size = memory->front_size + memory->slot_limit * memory->slot_size;

    AUTO(injector_deinit) struct injector injector = { 0 };
    TRY(injector_init(&injector, tid));
    long fd = create_file(&injector);
    if (fd < 0)
        return error_errno("cannot make a file in memory");
    struct error *error = map_in_payoff(memory, tid, fd);
    if (!error)
        error = map_in_program(memory, &injector, fd);
    INJECT(&injector, SYS_close, (uint64_t)fd);
    if (!error)
        models_shared_init(plan, shared_memory_models(memory));
    return error;
}

void shared_memory_deinit(struct shared_memory *memory)
{
    if (memory->front)
        munmap(memory->front, memory->front_size);
    fd_release(&memory->fd);
    vec_deinit(&memory->free_slots);
}

void shared_memory_withdraw(struct shared_memory *memory, pid_t tid)
{
    AUTO(injector_deinit) struct injector injector = { 0 };
    if (memory->address && succeeded(injector_init(&injector, tid)))
        INJECT(&injector, SYS_munmap, memory->address, memory->size);
    memory->address = 0;
}

void shared_memory_drop_code(struct shared_memory *memory)
{
    madvise(memory->front, CODE_CACHE_SIZE, MADV_REMOVE);
}

void *shared_memory_models(const struct shared_memory *memory)
{
    return memory->front + CODE_CACHE_SIZE;
}

uint64_t shared_memory_models_address(const struct shared_memory *memory)
{
    return memory->address + CODE_CACHE_SIZE;
}

struct error *shared_memory_claim(struct shared_memory *memory, struct thread_slot *slot)
{
    if (!memory->free_slots.count && memory->slots_used == memory->slot_limit)
        return error_new("it has more than %u threads at once", memory->slot_limit);
    uint32_t index = memory->free_slots.count ? vec_pop(&memory->free_slots) : memory->slots_used++;
    size_t offset = memory->front_size + index * memory->slot_size;
    void *guest = mmap(NULL, memory->slot_size, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd,
                       (off_t)offset);
    if (guest == MAP_FAILED)
        return explain_size(error_errno("cannot map a thread's counters"));
    *slot = (struct thread_slot){ index, memory->address + offset, guest };
    return NULL;
}

void shared_memory_release(struct shared_memory *memory, struct thread_slot *slot)
{
    if (madvise(slot->guest, memory->slot_size, MADV_REMOVE) == 0)
        vec_push(&memory->free_slots, slot->index);
    munmap(take(&slot->guest), memory->slot_size);
}
