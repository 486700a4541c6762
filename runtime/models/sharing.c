#include "runtime/models/sharing.h"

// The holder of a lock may have been stopped or preempted, so nobody waits for long.
#define MOST_SPINS 1000

enum sharing {
    SHARING_NONE,
    SHARING_FALSE,
    SHARING_TRUE,
};

static bool lock(struct directory_entry *entry)
{
    for (int spins = 0; spins < MOST_SPINS; spins++) {
        if (!__atomic_test_and_set(&entry->is_locked, __ATOMIC_ACQUIRE))
            return true;
        __builtin_ia32_pause();
    }
    return false;
}

static void unlock(struct directory_entry *entry)
{
    __atomic_clear(&entry->is_locked, __ATOMIC_RELEASE);
}

static uint64_t written_since(const struct directory_entry *entry, uint32_t epoch)
{
    uint64_t bytes = 0;
    for (uint32_t age = 0; age < REMEMBERED_EPOCHS && age < entry->epoch - epoch; age++)
        bytes |= entry->written[(entry->epoch - age) % REMEMBERED_EPOCHS];
    return bytes;
}

static void note_write(struct directory_entry *entry, uint64_t line, uint64_t bytes,
                       uint32_t writer)
{
    if (entry->line != line) {
        // The epochs go on counting, so that copies of the line from before are seen to be stale.
        for (uint32_t i = 0; i < REMEMBERED_EPOCHS; i++)
            entry->written[i] = 0;
        entry->line = line;
        entry->writer = 0;
    }
    if (entry->writer != writer) {
        entry->writer = writer;
        entry->written[++entry->epoch % REMEMBERED_EPOCHS] = 0;
    }
    entry->written[entry->epoch % REMEMBERED_EPOCHS] |= bytes;
}

// Neighbouring lines get neighbouring slots, so an array that fits never collides with itself.
static uint64_t slot_of_line(uint64_t line, uint32_t bits)
{
    return (line + (scramble(line >> bits) >> 32)) & (((uint64_t)1 << bits) - 1);
}

// Returns the bytes that others have written since this thread last used the line.
static uint64_t visit_line(const struct drain *drain, uint64_t line, uint64_t bytes, bool is_store)
{
    struct directory *directory = state_part(drain->shared, drain->shared->directory_offset);
    struct copies *copies = state_part(drain->thread, drain->thread->copies_offset);
    struct directory_entry *entry = &directory->entries[slot_of_line(line, DIRECTORY_BITS)];
    struct copy *copy = &copies->lines[slot_of_line(line, COPY_BITS)];
    bool is_current =
        copy->line == line && copy->epoch == __atomic_load_n(&entry->epoch, __ATOMIC_RELAXED);
    if ((is_current && !is_store) || !lock(entry))
        return 0;

    uint64_t written = 0;
    if (entry->line == line && copy->line == line)
        written = written_since(entry, copy->epoch);
    if (is_store)
        note_write(entry, line, bytes, drain->thread->id);
    else if (entry->writer != drain->thread->id)
        entry->writer = 0;
    *copy = (struct copy){ line, entry->epoch };
    unlock(entry);
    return written;
}

static bool drop_copy(struct cache *caches, uint64_t address)
{
    bool was_in_d1 = cache_invalidate(&caches[CACHE_D1], address);
    bool was_in_l2 = caches[CACHE_L2].sets && cache_invalidate(&caches[CACHE_L2], address);
    return was_in_d1 || was_in_l2;
}

void sharing_access(const struct drain *drain, uint64_t address, uint32_t tag)
{
    uint32_t shift = drain->thread->caches[CACHE_D1].line_shift;
    uint64_t last = trace_last_byte(address, tag);
    enum sharing sharing = SHARING_NONE;
    for (uint64_t line = address >> shift; line <= last >> shift; line++) {
        uint64_t end = last_in_line(address, last, shift);
        uint64_t bytes = line_byte_mask(address, end, shift);
        uint64_t written = visit_line(drain, line, bytes, tag & TRACE_STORE);
        if (written && drop_copy(drain->thread->caches, address) && sharing != SHARING_TRUE)
            sharing = written & bytes ? SHARING_TRUE : SHARING_FALSE;
        address = end + 1;
    }
    if (sharing)
        drain_counters(drain,
                       tag)[sharing == SHARING_TRUE ? SITE_TRUE_SHARING : SITE_FALSE_SHARING]++;
}
