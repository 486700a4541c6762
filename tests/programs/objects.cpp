// Stalls on particle::hits, in a vector that a constructor allocates.
#include <atomic>
#include <ctime>
#include <vector>

struct body {
    double mass;
};

struct particle : body {
    std::atomic<long> hits;
    double charge;
};

class cloud
{
  public:
    explicit cloud(int count) : particles(count)
    {
    } // the constructor

    __attribute__((noinline)) void strike()
    {
        for (particle &each : particles)
            each.hits++;
    }

  private:
    std::vector<particle> particles;
};

int main()
{
    cloud dust(10000); // the site
    while (std::clock() < CLOCKS_PER_SEC / 6)
        dust.strike();
}
