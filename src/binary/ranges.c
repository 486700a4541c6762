#include "binary/ranges.h"

int ranges_compare(const void *left, const void *right)
{
    const struct address_range *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

static struct address_range *range_at(void *items, size_t item_size, size_t position)
{
    return (struct address_range *)((char *)items + position * item_size);
}

void *ranges_search(void *items, size_t count, size_t item_size, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (range_at(items, item_size, middle)->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct address_range *found = low ? range_at(items, item_size, low - 1) : NULL;
    return found && address < found->end ? found : NULL;
}
