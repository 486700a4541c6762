// A counting filter that finds its slots with the % operator. Fix: its size is a power of two.
#include "case.h"

#include <numeric>
#include <vector>

class Filter
{
  public:
    explicit Filter(size_t size) : slots(size)
    {
    }

    SEPARATE size_t count_known(const std::vector<size_t> &hashes) const
    {
        size_t known = 0;
        for (size_t hash : hashes)
            known += slots[slot_of(hash)] & slots[slot_of(hash >> 7)];
        return known;
    }

    void add(size_t hash)
    {
        slots[slot_of(hash)] = 1;
    }

  private:
    size_t slot_of(size_t hash) const
    {
#ifdef FIXED
        return hash & (slots.size() - 1);
#else
        return hash % slots.size();
#endif
    }

    std::vector<unsigned char> slots;
};

int main(int argc, char **)
{
    Filter filter(4096 * argc);
    std::vector<size_t> hashes(2000);
    for (size_t i = 0; i < hashes.size(); i++)
        hashes[i] = (i + 1) * 0x9e3779b97f4a7c15;
    size_t known = 0;
    for (size_t round = 0; round < 50000; round++) {
        filter.add(round / 32);
        known += filter.count_known(hashes);
    }
    printf("%zu\n", known);
}
