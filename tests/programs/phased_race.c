/* The receives of phase 1 race, with messages that were sent before it. Those of phase 2 do not. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, word = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int tag = 0; rank > 0 && tag < 2; tag++) MPI_Send(&word, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
  for (int tag = 0; rank == 0 && tag < 2; tag++) {
    MPI_Pcontrol(tag + 1);
    for (int peer = 1; peer < 3; peer++)
      MPI_Recv(&word, 1, MPI_INT, tag ? peer : MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
