// A running total in a member is stored and loaded again for each sample. Fix: a local variable.
#include "case.h"

#include <vector>

struct Moments {
    double sum = 0;
    double largest = 0;

    SEPARATE void take(std::vector<double> &samples)
    {
#ifdef FIXED
        double sum = this->sum;
#endif
        for (double &sample : samples) {
            sum += sample;
            sample = -sample;
        }
        this->sum = sum;
        largest = sum > largest ? sum : largest;
    }
};

int main()
{
    Moments moments;
    std::vector<double> samples(2000, 0.5);
    for (int round = 0; round < 100000; round++)
        moments.take(samples);
    printf("%.1f\n", moments.largest);
}
