#include "record/data/heap.h"

#include <math.h>

// How many sampled blocks on each side vote, and how many blocks are looked at to find them.
#define VOTERS 3
#define LOOKS 16

// A sampled block speaks for this many times its weight of addresses: the allocator's own bytes,
// and the blocks of other sites, lie between those that it stands for.
#define REACH 16

// A container's node holds its links as well as the type.
#define NODE_OVERHEAD 32

void heap_deinit(struct heap *heap)
{
    vec_deinit(&heap->blocks);
    site_use_map_deinit(&heap->sites);
}

void heap_inherit(struct heap *heap, const struct heap *parent)
{
    vec_foreach (block, &parent->blocks)
        vec_push(&heap->blocks, *block)->is_inherited = true;
}

static uint64_t size_of(const struct heap_block *block)
{
    return block->range.end - block->range.start;
}

static size_t first_ending_after(const struct heap *heap, uint64_t address)
{
    size_t low = 0;
    for (size_t high = heap->blocks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (heap->blocks.items[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// If a site has not changed since the heap's peak, what it holds is what it held then.
static void settle_peak(const struct heap *heap, struct site_use *use)
{
    if (use->last_change <= heap->peak_change)
        use->row.at_peak = use->in_use;
}

static struct site_use *change_use(struct heap *heap, uint32_t site, int64_t bytes)
{
    struct site_use *use = site_use_map_get(&heap->sites, site, NULL);
    settle_peak(heap, use);
    use->last_change = ++heap->changes;
    use->in_use += bytes;
    use->row.peak = MAX(use->row.peak, use->in_use);
    heap->in_use += bytes;
    if (heap->in_use > heap->peak) {
        heap->peak = heap->in_use;
        heap->peak_change = heap->changes;
    }
    return use;
}

static void remove_at(struct heap *heap, size_t at)
{
    struct heap_block *block = &heap->blocks.items[at];
    if (!block->is_inherited)
        change_use(heap, block->site, -(int64_t)block->weight);
    memmove(block, block + 1, (--heap->blocks.count - at) * sizeof *block);
}

void heap_add(struct heap *heap, struct heap_block block)
{
    size_t at = first_ending_after(heap, block.range.start);
    while (at < heap->blocks.count && heap->blocks.items[at].range.start < block.range.end)
        remove_at(heap, at);
    vec_push(&heap->blocks, block);
    struct heap_block *place = &heap->blocks.items[at];
    memmove(place + 1, place, (heap->blocks.count - 1 - at) * sizeof block);
    *place = block;

    struct site_use *use = change_use(heap, block.site, (int64_t)block.weight);
    use->blocks += (double)block.weight / (double)size_of(&block);
    use->row.bytes += (int64_t)block.weight;
    use->row.is_estimate |= block.weight != size_of(&block);
}

void heap_remove(struct heap *heap, uint64_t address)
{
    const struct heap_block *block = heap_find(heap, address);
    if (block)
        remove_at(heap, (size_t)(block - heap->blocks.items));
}

const struct heap_block *heap_find(const struct heap *heap, uint64_t address)
{
    return ranges_find(&heap->blocks, address);
}

static bool may_vote(const struct heap_block *block, uint64_t address, const struct data_type *type)
{
    uint64_t distance = MAX(address, block->range.start) - MIN(address, block->range.start);
    uint64_t size = size_of(block);
    if (block->weight <= size || distance / REACH > block->weight)
        return false;
    return !type || size % type->size == 0 ||
           (size > type->size && size - type->size <= NODE_OVERHEAD);
}

// Returns false if a voter is of another site than *site, which is 0 until the first vote.
static bool poll_side(const struct heap *heap, size_t at, int direction, uint64_t address,
                      const struct data_type *type, uint32_t *site)
{
    unsigned voters = 0;
    for (unsigned looks = 0; at < heap->blocks.count && looks < LOOKS && voters < VOTERS; looks++) {
        const struct heap_block *block = &heap->blocks.items[at];
        at += (size_t)direction;
        if (!may_vote(block, address, type))
            continue;
        if (*site && block->site != *site)
            return false;
        *site = block->site;
        voters++;
    }
    return true;
}

uint32_t heap_guess_site(const struct heap *heap, uint64_t address, const struct data_type *type)
{
    size_t above = first_ending_after(heap, address);
    uint32_t site = 0;
    bool is_agreed = poll_side(heap, above - 1, -1, address, type, &site) &&
                     poll_side(heap, above, 1, address, type, &site);
    return is_agreed ? site : 0;
}

void heap_write_uses(struct heap *heap, struct run_writer *writer)
{
    vec_foreach (entry, &heap->sites) {
        struct site_use *use = &entry->value;
        settle_peak(heap, use);
        use->row.object = entry->key;
        use->row.blocks = llround(use->blocks);
        run_writer_add(writer, RUN_HEAP_USES, &use->row);
    }
}
