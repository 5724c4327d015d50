/* Fills every table of sampling, and gives each rank stacks that the others lack. The last rank sleeps in one step. */
#include <mpi.h>
#include <unistd.h>

#include "burn.h"

KEPT void even_work(void) { BURN(0.001); }

KEPT void odd_work(void) { BURN(0.002); }

KEPT void nap(void) { usleep(500000), sink = 1; }

int main(int count, char **words) {
  int provided, rank, ranks;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Pcontrol(1, "steps");
  for (int step = 0; step < 60; step++) {
#pragma omp parallel num_threads(2)
    rank % 2 ? odd_work() : even_work();
    if (step == 40 && rank == ranks - 1) nap();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Pcontrol(-1, "steps");
  return MPI_Finalize();
}
