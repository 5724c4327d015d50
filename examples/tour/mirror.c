/* The first rank swaps a value with the last, the second with the last but one, and so on. It works on 4 ranks. */
#include <mpi.h>
#include <stdio.h>

/* So that both do not wait, even ranks send first and odd ranks receive first. */
static int swap(int own, int rank, int partner) {
  int other;
  if (rank % 2 == 0) {
    MPI_Send(&own, 1, MPI_INT, partner, 0, MPI_COMM_WORLD);
    MPI_Recv(&other, 1, MPI_INT, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(&other, 1, MPI_INT, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&own, 1, MPI_INT, partner, 0, MPI_COMM_WORLD);
  }
  return other;
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int partner = ranks - 1 - rank;
  int value = partner == rank ? rank : swap(rank, rank, partner);
  MPI_Barrier(MPI_COMM_WORLD);
  printf("rank %d has %d\n", rank, value);
  return MPI_Finalize();
}
