/* Rank 1 makes one sum too many, in place of its message. */
#include <mpi.h>

static __attribute__((noinline)) int sum(int value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int total = sum(rank);
  if (rank == 1) {
    total += sum(total); /* the extra one */
  } else {
    MPI_Recv(&total, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize() + total;
}
