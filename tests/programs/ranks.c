// Rank 0 computes 0.5 s before it sends what the others wait for. Then it sends each 1,000 bytes,
// one at a time.
#include <mpi.h>
#include <stdio.h>

#include "spin.h"

static double values[512];

KEEP static void produce(int ranks)
{
    spin(0.5);
    values[7] = 42;
    for (int rank = 1; rank < ranks; rank++) {
        MPI_Send(values, 512, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD);
        for (int i = 0; i < 1000; i++)
            MPI_Send("x", 1, MPI_CHAR, rank, 1, MPI_COMM_WORLD);
    }
}

KEEP static void consume(void)
{
    char byte;
    MPI_Recv(values, 512, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // the long wait
    for (int i = 0; i < 1000; i++)
        MPI_Recv(&byte, 1, MPI_CHAR, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    rank ? consume() : produce(ranks);
    double passed, sum;
    MPI_Sendrecv(&values[7], 1, MPI_DOUBLE, (rank + 1) % ranks, 2, &passed, 1, MPI_DOUBLE,
                 (rank + ranks - 1) % ranks, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Reduce(&passed, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (!rank)
        printf("%.0f\n", sum);
    return MPI_Finalize();
}
