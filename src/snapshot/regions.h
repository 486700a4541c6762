// What a process's memory is made of, and making pages present in a process that payoff holds.
#pragma once

#include "base/granules.h"
#include "binary/ranges.h"
#include "target/inject.h"

// Work on pages is done in pieces of this size, so that the caller is never kept for long.
#define PIECE_BYTES (16 * MIB)

// A mapping, as smaps describes it.
struct region {
    struct address_range range;
    uint64_t inode;
    uint64_t resident_bytes;
    uint64_t anonymous_bytes;
    uint64_t huge_bytes;
    bool is_writable;
    bool can_write_through; // to a file or another process, now or after an mprotect
    bool is_not_inherited;
    bool is_user_faulted; // by userfaultfd
    bool is_hugetlb;
};

VEC_TYPE(region_list, struct region);

bool regions_read(pid_t pid, struct region_list *regions);

// Appends the pages of a region that the process has written and has to itself, in runs.
// Short runs are left out, and short gaps filled.
void region_list_own_pages(const struct region *region, int pagemap, struct range_vec *runs);

// Appends the parts of `ranges` that are within `limits`, in whole pages, cut into pieces.
// `limits` is NULL for none.
void pieces_add(const struct range_vec *ranges, const struct range_vec *limits,
                struct range_vec *pieces);

// Returns false where the kernel lacks this advice.
bool pages_advise(struct injector *injector, struct address_range range, int advice);

// Gives a copy pages of its own. Never for the program: it may write to them.
void pages_unshare(struct injector *copy, struct address_range range);
