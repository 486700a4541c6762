// Bonds sorted by term are split in halves, so one thread has the long ones. Fix: alternate them.
#include "case.h"

#include <algorithm>
#include <future>
#include <vector>

constexpr size_t BONDS = 4000;

// The value of a bond on a binomial tree, if its issuer may buy it back at par.
SEPARATE static double price_bond(int periods)
{
    std::vector<double> value(periods + 1, 100);
    for (int period = periods; period > 0; period--)
        for (int node = 0; node < period; node++) {
            double discount = 0.4999 - 1e-6 * node;
            value[node] = std::min(100.0, discount * (value[node] + value[node + 1]) + 0.02);
        }
    return value[0];
}

SEPARATE static double price_share(const std::vector<int> &terms, size_t worker)
{
    double total = 0;
#ifdef FIXED
    for (size_t bond = worker; bond < BONDS; bond += 2)
#else
    for (size_t bond = worker * BONDS / 2; bond < (worker + 1) * BONDS / 2; bond++)
#endif
        total += price_bond(terms[bond]);
    return total;
}

int main()
{
    std::vector<int> terms;
    for (size_t bond = 0; bond < BONDS; bond++)
        terms.push_back(10 + bond * bond / 10000);
    auto theirs = std::async(std::launch::async, price_share, std::cref(terms), 1);
    double mine = price_share(terms, 0);
    printf("%.3f\n", mine + theirs.get());
}
