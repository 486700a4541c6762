// Finds where a process can have huge pages, from its smaps.
#include <inttypes.h>

#include "runtime/models/state.h"
#include "simulate/models/memory.h"
#include "target/procfs.h"

#define HUGE_PAGE_BYTES (2 * MIB)

static bool says_huge(const char *line)
{
    unsigned number;
    if (sscanf(line, "THPeligible: %u", &number) == 1)
        return number;
    return sscanf(line, "KernelPageSize: %u kB", &number) == 1 && number >= HUGE_PAGE_BYTES / KIB;
}

// A huge page needs the whole of an aligned 2 MiB to be in the mapping.
static struct address_range aligned_part(uint64_t start, uint64_t end)
{
    return (struct address_range){ roundup(start, HUGE_PAGE_BYTES), end - end % HUGE_PAGE_BYTES };
}

static uint32_t read_ranges(FILE *smaps, struct address_range *ranges)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    struct address_range mapping = { 0 };
    uint32_t count = 0;
    while (count < MAX_HUGE_RANGES && getline(&line, &capacity, smaps) > 0) {
        uint64_t start, end;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64, &start, &end) == 2) {
            mapping = aligned_part(start, end);
        } else if (mapping.start < mapping.end && says_huge(line)) {
            ranges[count++] = mapping;
            mapping = (struct address_range){ 0 };
        }
    }
    return count;
}

void models_shared_find_huge_pages(const struct models_plan *plan, void *shared, pid_t pid)
{
    if (!(plan->config.models & MODEL_TLB) || plan->huge_pages != HUGE_PAGES_AUTO)
        return;
    AUTO_FD int fd = procfs_open(pid, 0, "smaps");
    AUTO_FILE FILE *smaps = fd < 0 ? NULL : fdopen(fd, "r");
    if (!smaps)
        return;
    take_fd(&fd);
    struct address_range ranges[MAX_HUGE_RANGES];
    uint32_t count = read_ranges(smaps, ranges);

    // A thread that is draining meanwhile may take a few pages for the wrong size.
    struct shared_state *state = shared;
    memcpy(state->huge_ranges, ranges, count * sizeof *ranges);
    state->huge_range_count = count;
}
