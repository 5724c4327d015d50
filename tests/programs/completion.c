/* Rank 0 completes named receives: first by polling each in turn, then in the order of arrival. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, values[3], done, index;
  MPI_Request requests[3];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = 0; round < 40; round++) {
    if (rank > 0) MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int i = 0; rank == 0 && i < 3; i++) MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; rank == 0 && i < 3; i += done) {
      if (round < 20) {
        MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
      } else {
        done = MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE) == MPI_SUCCESS;
      }
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
