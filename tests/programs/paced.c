/* paced [abort]: ten steps of a fixed length. */
#include <mpi.h>
#include <unistd.h>

int main(int count, char **words) {
  MPI_Init(&count, &words);
  for (int step = 0; step < 10; step++) {
    usleep(50000);
    MPI_Barrier(MPI_COMM_WORLD);
    if (count > 1) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return MPI_Finalize();
}
