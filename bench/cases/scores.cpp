// Standard algorithms over a std::vector, built without optimisation. Fix: -O2.
#include "case.h"

#include <algorithm>
#include <vector>

static long best_run(const std::vector<int> &scores)
{
    long best = 0, run = 0;
    for (size_t i = 0; i < scores.size(); i++) {
        run = std::max(run + scores[i], 0L);
        best = std::max(best, run);
    }
    return best;
}

int main()
{
    std::vector<int> scores(4000, -1);
    long total = 0;
    for (int round = 0; round < 20000; round++) {
        scores[round % 4000] += 3;
        total += best_run(scores);
    }
    printf("%ld\n", total);
}
