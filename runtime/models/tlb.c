// First-level TLBs for code and for data, and a second level behind both.
#include "runtime/models/drain.h"

#define HUGE_PAGE_SHIFT 21

// Keeps a huge page's number apart from a small one's, since they compete for the same entries.
#define HUGE_PAGE_MARK ((uint64_t)1 << 48)

static bool is_in_huge_page(const struct shared_state *shared, uint64_t address)
{
    uint32_t low = 0;
    uint32_t high = shared->huge_range_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (address < shared->huge_ranges[middle].start)
            high = middle;
        else if (address >= shared->huge_ranges[middle].end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

// Returns how many levels missed.
static uint32_t translate(const struct drain *drain, enum tlb_level level, uint64_t small_page)
{
    uint64_t address = small_page << SMALL_PAGE_SHIFT;
    bool is_huge = is_in_huge_page(drain->shared, address);
    uint64_t page = is_huge ? address >> HUGE_PAGE_SHIFT | HUGE_PAGE_MARK : small_page;
    if (!cache_misses_line(&drain->thread->tlbs[level], page))
        return 0;
    return 1 + cache_misses_line(&drain->thread->tlbs[TLB_SECOND], page);
}

void drain_tlbs(const struct drain *drain)
{
    uint64_t last_pages[] = { [TLB_INSTRUCTION] = UINT64_MAX, [TLB_DATA] = UINT64_MAX };
    for (uint32_t i = 0; i < drain->count; i++) {
        uint32_t tag = drain->tags[i];
        enum tlb_level level = tag & TRACE_FETCH ? TLB_INSTRUCTION : TLB_DATA;
        uint64_t page = drain->addresses[i] >> SMALL_PAGE_SHIFT;
        uint64_t end_page = trace_last_byte(drain->addresses[i], tag) >> SMALL_PAGE_SHIFT;
        uint32_t depth = page == last_pages[level] ? 0 : translate(drain, level, page);
        uint32_t end_depth = end_page == page ? 0 : translate(drain, level, end_page);
        last_pages[level] = end_page;
        if (depth || end_depth) {
            uint64_t *counters = drain_counters(drain, tag);
            counters[SITE_TLB1_MISSES]++;
            counters[SITE_TLB2_MISSES] += depth == 2 || end_depth == 2;
        }
    }
}
