/* Enough calls for several slices. Rank 1 works longer in every tenth step, and sleeps once. */
#include <mpi.h>
#include <unistd.h>

#include "burn.h"

KEPT void rebuild(void) { BURN(0.0002); }

KEPT void nap(void) { usleep(200000), sink = 1; }

int main(int count, char **words) {
  int rank, ranks, token = 0, got, sum;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int step = 0; step < 30000; step++) {
    MPI_Request request, sending;
    /* This receive stays open across the reduction. */
    MPI_Irecv(&got, 1, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &request);
    MPI_Allreduce(&token, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 1 && step % 10 == 0) rebuild();
    if (rank == 1 && step == 25001) nap();
    MPI_Isend(&token, 1, MPI_INT, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &sending);
    /* Only the first slice shows that the recorder notes the completions of sends. */
    step == 0 ? MPI_Wait(&sending, MPI_STATUS_IGNORE) : MPI_Request_free(&sending);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
