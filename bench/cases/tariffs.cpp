// Two threads copy one std::shared_ptr for each call, and fight over its count. Fix: a reference.
#include "case.h"

#include <array>
#include <memory>
#include <thread>

struct Tariff {
    std::array<unsigned, 32> rate_by_zone;
    unsigned connection_fee;
};

#ifdef FIXED
using TariffArgument = const std::shared_ptr<const Tariff> &;
#else
using TariffArgument = std::shared_ptr<const Tariff>;
#endif

SEPARATE static unsigned cost_of(TariffArgument tariff, unsigned number, unsigned seconds)
{
    unsigned minutes = (seconds + 59) / 60;
    return tariff->connection_fee + minutes * tariff->rate_by_zone[number % 32];
}

SEPARATE static unsigned long bill(const std::shared_ptr<const Tariff> &tariff, unsigned seed)
{
    unsigned long total = 0;
    for (int call = 0; call < 22'000'000; call++) {
        seed = seed * 1664525 + 1013904223;
        total += cost_of(tariff, seed >> 8, seed >> 22);
    }
    return total;
}

int main()
{
    Tariff standard = { {}, 15 };
    for (unsigned zone = 0; zone < standard.rate_by_zone.size(); zone++)
        standard.rate_by_zone[zone] = 2 + zone * 3;
    auto tariff = std::make_shared<const Tariff>(standard);

    unsigned long north = 0;
    std::thread helper([&] { north = bill(tariff, 1); });
    unsigned long south = bill(tariff, 2);
    helper.join();
    printf("%lu\n", north + south);
}
