// A trial's memory: reading it, sharing some, and making its pages present.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/text.h"
#include "snapshot/clone.h"
#include "snapshot/regions.h"
#include "snapshot/trial_internal.h"
#include "target/memory.h"

#define REACH (1024 * MIB)
#define LOWEST_ADDRESS MIB

// A larger mapping may be mostly unused, so it is touched only on request.
#define LARGEST_TOUCHED_WHOLE (64 * MIB)

bool trial_read(const struct trial *trial, uint64_t address, void *buffer, size_t size)
{
    return memory_read(trial_pid(trial), address, buffer, size) == size;
}

bool trial_write(const struct trial *trial, uint64_t address, const void *bytes, size_t size)
{
    return clone_write(trial_pid(trial), address, bytes, size);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

// The top of a gap, where it is not in the way of a heap that grows; or 0.
static uint64_t find_room(pid_t pid, size_t size, uint64_t near)
{
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    procfs_maps(pid, &maps);
    uint64_t best = 0;
    uint64_t gap_start = LOWEST_ADDRESS;
    vec_foreach (mapping, &maps) {
        uint64_t top = MIN(mapping->start, near - near % PAGE_BYTES + REACH - PAGE_BYTES);
        if (text_equal(mapping->path, "[stack]"))
            top = MIN(top, mapping->start - 16 * MIB);
        uint64_t start = top - size;
        if (top >= gap_start + size && distance(start, near) < REACH &&
            (!best || distance(start, near) < distance(best, near)))
            best = start;
        gap_start = mapping->end;
    }
    return best;
}

static struct error *map_both(struct trial *trial, long number, int kind, struct trial_area *area)
{
    AUTO_FD int fd = descriptor_open(trial_pid(trial), number, O_RDWR);
    if (fd < 0 || ftruncate(fd, (off_t)area->size) < 0)
        return error_errno("cannot share memory with a copy");
    uint64_t flags = (uint64_t)kind | (area->address ? MAP_FIXED : 0);
    long address = TRIAL_CALL(trial, SYS_mmap, area->address, area->size,
                              PROT_READ | PROT_WRITE | PROT_EXEC, flags, (uint64_t)number);
    if (address == -1)
        return error_errno("cannot map memory in a copy");
    area->address = (uint64_t)address;
    area->bytes = mmap(NULL, area->size, PROT_READ | PROT_WRITE, kind, fd, 0);
    if (area->bytes == MAP_FAILED)
        return error_errno("cannot share memory with a copy");
    vec_push(&trial->areas, *area);
    return NULL;
}

static struct error *share(struct trial *trial, size_t size, uint64_t near, int kind,
                           struct trial_area *area)
{
    *area = (struct trial_area){ .size = roundup(size, PAGE_BYTES) };
    if (near)
        area->address = find_room(trial_pid(trial), area->size, near);
    if (near && !area->address)
        return error_new("the copy has no free addresses near its code");
    static const char name[] = "payoff";
    trial_write(trial, trial->snapshot->scratch, name, sizeof name);
    long number = TRIAL_CALL(trial, SYS_memfd_create, trial->snapshot->scratch);
    if (number < 0)
        return error_errno("cannot share memory with a copy");
    struct error *error = map_both(trial, number, kind, area);
    TRIAL_CALL(trial, SYS_close, (uint64_t)number);
    return error;
}

struct error *trial_share(struct trial *trial, size_t size, uint64_t near, struct trial_area *area)
{
    return share(trial, size, near, MAP_SHARED | MAP_POPULATE, area);
}

struct error *trial_share_lazily(struct trial *trial, size_t size, uint64_t near,
                                 struct trial_area *area)
{
    return share(trial, size, near, MAP_SHARED, area);
}

// MADV_POPULATE_WRITE stands for any way of giving the trial its own pages.
static bool advise(struct trial *trial, const struct range_vec *ranges,
                   const struct range_vec *limits, int advice, uint64_t deadline)
{
    AUTO_VEC struct range_vec pieces = { 0 };
    pieces_add(ranges, limits, &pieces);
    vec_foreach (piece, &pieces) {
        if (clock_now() >= deadline)
            return false;
        if (advice == MADV_POPULATE_WRITE)
            pages_unshare(&trial->service, *piece);
        else if (advice != ADVICE_COLLAPSE || piece->end - piece->start >= HUGE_PAGE_BYTES)
            pages_advise(&trial->service, *piece, advice);
    }
    return true;
}

static bool map_the_rest(struct trial *trial, const struct range_vec *ranges, uint64_t deadline)
{
    AUTO_VEC struct range_vec readable = { 0 };
    vec_foreach (mapping, &trial->snapshot->maps) {
        bool is_small = mapping->end - mapping->start <= LARGEST_TOUCHED_WHOLE;
        if (mapping->is_readable && (ranges || (is_small && mapping->inode)))
            vec_push(&readable, (struct address_range){ mapping->start, mapping->end });
    }
    return advise(trial, &readable, ranges, MADV_POPULATE_READ, deadline);
}

bool trial_touch(struct trial *trial, const struct range_vec *ranges, uint64_t deadline)
{
    const struct snapshot *snapshot = trial->snapshot;
    AUTO_VEC struct range_vec huge = { 0 };
    pieces_add(&snapshot->written, &snapshot->huge_ranges, &huge);
    return advise(trial, &snapshot->written, ranges, MADV_POPULATE_WRITE, deadline) &&
           advise(trial, &huge, ranges, ADVICE_COLLAPSE, deadline) &&
           map_the_rest(trial, ranges, deadline);
}

// By whole blocks, since each range costs a call and a huge page can be rebuilt only whole.
void trial_list_written(const struct trial *trial, struct range_vec *ranges)
{
    AUTO_FD int pagemap = procfs_open(trial_pid(trial), 0, "pagemap");
    vec_foreach (range, &trial->snapshot->written) {
        for (struct address_range left = *range; left.start < left.end;) {
            struct address_range block = first_block(left);
            AUTO_VEC struct range_vec own = { 0 };
            pagemap_list_own(pagemap, block, &own);
            if (own.count)
                runs_add(ranges, block.start, block.end);
            left.start = block.end;
        }
    }
}

static uint64_t count_huge_bytes(const struct trial *trial)
{
    AUTO_VEC struct region_list regions = { 0 };
    regions_read(trial_pid(trial), &regions);
    uint64_t total = 0;
    vec_foreach (region, &regions)
        total += region->huge_bytes;
    return total;
}

uint64_t trial_make_huge(struct trial *trial, const struct range_vec *ranges, uint64_t deadline)
{
    uint64_t before = count_huge_bytes(trial);
    advise(trial, &trial->snapshot->written, ranges, MADV_POPULATE_WRITE, deadline);
    advise(trial, &trial->snapshot->written, ranges, ADVICE_COLLAPSE, deadline);
    uint64_t after = count_huge_bytes(trial);
    return after > before ? after - before : 0;
}
