// A virtual call for each sample of a curve. Fix: name the final class.
#include "case.h"

#include <memory>
#include <vector>

struct Curve {
    virtual ~Curve() = default;
    virtual float at(float x) const = 0;
};

struct Line final : Curve {
    float slope = 0.5f, offset = 1;
    float at(float x) const override
    {
        return slope * x + offset;
    }
};

struct Step final : Curve {
    float at(float x) const override
    {
        return x > 0;
    }
};

SEPARATE static void plot(const Curve &curve, std::vector<float> &values)
{
    for (float &value : values)
#ifdef FIXED
        value = static_cast<const Line &>(curve).at(value);
#else
        value = curve.at(value);
#endif
}

int main(int argc, char **)
{
    std::unique_ptr<Curve> curve = std::make_unique<Line>();
    if (argc > 1)
        curve = std::make_unique<Step>();
    std::vector<float> values(2000);
    for (int round = 0; round < 150000; round++)
        plot(*curve, values);
    printf("%.2f\n", values[3]);
}
