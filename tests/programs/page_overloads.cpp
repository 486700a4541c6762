// Two overloads, each with a finding: one waits for its sum, and the other for the divider.
#include <cstdio>
#include <vector>

__attribute__((noinline)) double total(const std::vector<double> &values)
{
    double sum = 0;
    for (double x : values)
        sum += x * x;
    return sum;
}

__attribute__((noinline)) unsigned long total(const std::vector<unsigned long> &values,
                                              unsigned long m)
{
    unsigned long sum = 0;
    for (unsigned long x : values)
        sum += x % m;
    return sum;
}

int main(int count, char **)
{
    std::vector<double> reals(2000, 1.5);
    std::vector<unsigned long> integers(2000, 0x9e3779b97f4a7c15);
    double sum = 0;
    for (int i = 0; i < 200000; i++) {
        reals[0] = i;
        sum += total(reals);
    }
    for (int i = 0; i < 30000; i++) {
        integers[0] = i;
        sum += total(integers, 1000 + count);
    }
    printf("%f\n", sum);
}
