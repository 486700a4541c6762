// What a process's memory is made of, and making pages present in a process that payoff holds.
#pragma once

#include "base/granules.h"
#include "binary/ranges.h"
#include "target/inject.h"

// Work on pages is done in pieces of this size, so that the caller is never kept for long.
#define PIECE_BYTES (16 * MIB)

#define BLOCK_PAGES (HUGE_PAGE_BYTES / PAGE_BYTES)

// MADV_COLLAPSE, which older headers lack.
#define ADVICE_COLLAPSE 25

// A mapping, as smaps describes it.
struct region {
    struct address_range range;
    uint64_t inode;
    uint64_t resident_bytes;
    uint64_t anonymous_bytes;
    uint64_t huge_bytes;
    uint64_t swapped_bytes;
    bool is_writable;
    bool can_write_through; // to a file or another process, now or after an mprotect
    bool wants_huge;
    bool shuns_huge;
    bool is_user_faulted; // by userfaultfd
    bool is_hugetlb;
};

VEC_TYPE(region_list, struct region);

bool regions_read(pid_t pid, struct region_list *regions);

// A block is whole pages, and at most BLOCK_PAGES of them. This one ends where a huge page would.
static inline struct address_range first_block(struct address_range range)
{
    uint64_t boundary = range.start - range.start % HUGE_PAGE_BYTES + HUGE_PAGE_BYTES;
    return (struct address_range){ range.start, MIN(range.end, boundary) };
}

// Gives the number of entries read.
size_t pagemap_read(int pagemap, struct address_range block, uint64_t *entries);

// Whether the page of that entry has contents that no file holds.
bool page_is_anonymous(uint64_t entry);

// Appends the pages that the process has written and has to itself.
void pagemap_list_own(int pagemap, struct address_range block, struct range_vec *runs);

// Appends a range, or extends the last if they meet.
void runs_add(struct range_vec *runs, uint64_t start, uint64_t end);

// Appends the parts of `ranges` that are within `limits`, in whole pages, cut into pieces.
// `limits` is NULL for none.
void pieces_add(const struct range_vec *ranges, const struct range_vec *limits,
                struct range_vec *pieces);

// Returns false where the kernel lacks this advice.
bool pages_advise(struct injector *injector, struct address_range range, int advice);

// Gives a copy pages of its own. Never for the program: it may write to them.
void pages_unshare(struct injector *copy, struct address_range range);
