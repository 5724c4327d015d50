// Rank 0 puts three ints into the window of rank 1, sends it one, and gets five pairs from that of rank 2.
#include <mpi.h>

int main(void) {
  int rank, *exposed, given[3] = {0}, taken[10];
  MPI_Win window;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
  MPI_Win_fence(0, window);
  if (rank == 0) {
    MPI_Put(given, 3, MPI_INT, 1, 0, 3, MPI_INT, window);
    for (int at = 0; at < 10; at += 2) MPI_Get(taken + at, 2, MPI_INT, 2, at, 2, MPI_INT, window);
    MPI_Send(given, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else if (rank == 1) {
    MPI_Recv(taken, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Finalize();
}
