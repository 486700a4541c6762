// A perspective projection divides five values by one depth. Fix: multiply by its reciprocal.
#include "case.h"

#include <vector>

struct Vertex {
    double x, y, z, u, v, depth;
};

SEPARATE static void project(const std::vector<Vertex> &mesh, double distance,
                             std::vector<Vertex> &screen)
{
    for (size_t i = 0; i < mesh.size(); i++) {
        const Vertex &p = mesh[i];
        double depth = p.depth + distance;
#ifdef FIXED
        double scale = 1 / depth;
        screen[i] = { p.x * scale, p.y * scale, p.z * scale, p.u * scale, p.v * scale, depth };
#else
        screen[i] = { p.x / depth, p.y / depth, p.z / depth, p.u / depth, p.v / depth, depth };
#endif
    }
}

int main()
{
    constexpr int VERTICES = 300;
    std::vector<Vertex> mesh, screen(VERTICES);
    for (int i = 0; i < VERTICES; i++)
        mesh.push_back({ i * 0.3, i * 0.7, i * 0.1, 0.25, 0.75, 2 + i * 0.01 });
    double total = 0;
    for (int frame = 0; frame < 1000000; frame++) {
        project(mesh, frame * 1e-5, screen);
        total += screen[frame % VERTICES].x;
    }
    printf("%.6g\n", total);
}
