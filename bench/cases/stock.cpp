// Values a warehouse from two numbers in each long record. Fix: keep the descriptions apart.
#include "case.h"

#include <array>
#include <numeric>
#include <vector>

struct Description {
    std::array<char, 72> title;
    std::array<char, 32> supplier;
    std::array<char, 16> barcode;
};

struct Item {
    int count;
    int cents;
#ifndef FIXED
    Description description;
#endif
};

class Warehouse
{
  public:
    explicit Warehouse(int size) : items(size)
    {
#ifdef FIXED
        descriptions.resize(size);
#endif
        for (int i = 0; i < size; i++) {
            items[i].count = i % 50;
            items[i].cents = 99 + i % 700;
        }
    }

    void receive(int item, int count)
    {
        items[item].count += count;
    }

    SEPARATE long value() const
    {
        auto add = [](long total, const Item &item) {
            return total + long(item.count) * item.cents;
        };
        return std::accumulate(items.begin(), items.end(), 0L, add);
    }

  private:
    std::vector<Item> items;
#ifdef FIXED
    std::vector<Description> descriptions;
#endif
};

int main()
{
    Warehouse warehouse(600'000);
    long total = 0;
    for (int day = 0; day < 330; day++) {
        warehouse.receive(day * 101, 12);
        total += warehouse.value();
    }
    printf("%ld\n", total);
}
