// Prices each parcel from an account that is far away in memory. Fix: prefetch the accounts.
#include "case.h"

#include <cstdint>
#include <random>
#include <vector>

struct alignas(32) Account {
    double base, per_kilo, discount, owed;
};

struct Parcel {
    uint32_t account;
    float kilos;
};

static double price_of(const Parcel &parcel, const Account &account)
{
    double price = account.base + account.per_kilo * parcel.kilos;
    // Each band that the price reaches earns the discount once more.
    for (double band = 20; price > band; band *= 2)
        price -= account.discount * (price - band);
    return price;
}

SEPARATE static void charge(const std::vector<Parcel> &parcels, std::vector<Account> &accounts)
{
    for (size_t i = 0; i < parcels.size(); i++) {
#ifdef FIXED
        if (i + 16 < parcels.size())
            __builtin_prefetch(&accounts[parcels[i + 16].account]);
#endif
        Account &account = accounts[parcels[i].account];
        account.owed += price_of(parcels[i], account);
    }
}

int main()
{
    std::minstd_rand random;
    std::vector<Account> accounts(3'000'000, { 4, 1.5, 0.1, 0 });
    std::vector<Parcel> parcels(2'000'000);
    for (Parcel &parcel : parcels)
        parcel = { uint32_t(random() % accounts.size()), float(random() % 40) };
    for (int week = 0; week < 10; week++)
        charge(parcels, accounts);
    printf("%.2f\n", accounts[parcels[7].account].owed);
}
