/* Each rank passes a value on to the next. Once, rank 0 is slow to start. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, ranks, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int step = 0; step < 40; step++) {
    if (rank > 0) MPI_Recv(&value, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(rank == 0 && step == 30 ? 1500000 : 200);
    if (rank + 1 < ranks) MPI_Send(&value, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
