/* usage: calls STEPS OPERATIONS. A halo exchange of five calls per step, with that much work between,
 * under a stack of ten frames. The work is a count of operations, so that it does not hide what interrupts it.
 * Prints the median seconds per step, over batches. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 21, FRAMES = 10 };

static volatile double sink;

static __attribute__((noinline)) void work(long operations) {
  double sum = sink;
  for (long i = 0; i < operations; i++) sum = sum * 0.5 + 1;
  sink = sum;
}

static __attribute__((noinline)) void exchange(int peer) {
  double out[2] = {0}, in[2];
  MPI_Request requests[4];
  MPI_Status statuses[4];
  for (int side = 0; side < 2; side++) MPI_Irecv(&in[side], 1, MPI_DOUBLE, peer, side, MPI_COMM_WORLD, &requests[side]);
  for (int side = 0; side < 2; side++) MPI_Isend(&out[side], 1, MPI_DOUBLE, peer, side, MPI_COMM_WORLD, &requests[2 + side]);
  MPI_Waitall(4, requests, statuses);
}

static __attribute__((noinline)) void descend(int frames, int peer) {
  frames > 1 ? descend(frames - 1, peer) : exchange(peer);
  /* No tail call. */
  __asm__ volatile("");
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
  int rank, steps = atoi(argv[1]) / BATCHES;
  long operations = atol(argv[2]);
  double seconds[BATCHES];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int batch = 0; batch < BATCHES; batch++) {
    double began = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
      descend(FRAMES - 2, 1 - rank);
      work(operations);
    }
    seconds[batch] = (MPI_Wtime() - began) / steps;
  }
  qsort(seconds, BATCHES, sizeof *seconds, ascending);
  if (rank == 0) printf("seconds %.12f\n", seconds[BATCHES / 2]);
  return MPI_Finalize();
}
