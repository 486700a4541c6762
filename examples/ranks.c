// An MPI job in which rank 0 has most of the work, so the others wait: `mpi-wait`. Build with
// -DFIXED to deal the steps out in turn.
//   mpicc -O2 -g ranks.c -o ranks
//   mpirun -n 2 payoff record -o job/ ./ranks && payoff advise job/
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

enum {
    STEPS = 1400
};

__attribute__((noinline)) static uint64_t stir(uint64_t value, long rounds)
{
    for (long i = 0; i < rounds; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
    return value;
}

static int owner(long step, int ranks)
{
#ifdef FIXED
    return (int)(step % ranks);
#else
    return (int)(step * ranks / STEPS);
#endif
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    uint64_t part = 0, total;
    for (long step = 0; step < STEPS; step++) {
        if (owner(step, ranks) == rank)
            part += stir((uint64_t)step, (STEPS - step) * (STEPS - step));
    }
    MPI_Allreduce(&part, &total, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%lu\n", total);
    return MPI_Finalize();
}
