/* Rank 1 is once a second late. The job ends only when the file `seen` is there. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 100; step++) {
    usleep(rank == 1 && step == 80 ? 1000000 : 500);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  while (rank == 0 && access("seen", F_OK) != 0) usleep(1000);
  return MPI_Finalize();
}
