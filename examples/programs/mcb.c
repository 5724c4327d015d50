/* The grid of the Monte Carlo Benchmark: each rank sends to the next three. There is no wildcard,
 * but in the last rounds of an iteration the program shuffles the order of its sends.
 * The collective variant ends each round with a reduction, and each iteration with a gather. */
#include "pattern.h"

enum { LANES = 3, ROUNDS = 10, STEPS = 4, TAG = 33 };

static void step(unsigned *seed) {
  int order[LANES] = {0, 1, 2};
  for (int i = LANES - 1; seed && i > 0; i--) {
    int other = rand_r(seed) % (i + 1), lane = order[i];
    order[i] = order[other];
    order[other] = lane;
  }
  double particle = rank, arrived[LANES];
  MPI_Request requests[2 * LANES];
  MPI_Status statuses[2 * LANES];
  for (int lane = 0; lane < LANES; lane++) {
    int source = (rank + LANES * ranks - lane - 1) % ranks;
    MPI_Irecv(&arrived[lane], 1, MPI_DOUBLE, source, TAG, MPI_COMM_WORLD, &requests[lane]);
  }
  for (int i = 0; i < LANES; i++) {
    int target = (rank + order[i] + 1) % ranks;
    MPI_Isend(&particle, 1, MPI_DOUBLE, target, TAG, MPI_COMM_WORLD, &requests[LANES + i]); /* varies */
  }
  MPI_Waitall(2 * LANES, requests, statuses);
}

int main(int argc, char **argv) {
  start(argc, argv);
  unsigned seed = fresh_seed();
  int largest, all[ranks];
  for (int iteration = 0; iteration < iterations; iteration++) {
    for (int round = 0; round < ROUNDS; round++) {
      for (int i = 0; i < STEPS; i++) {
        step(round >= ROUNDS - (int)(ROUNDS * fraction) ? &seed : NULL);
      }
      if (with_collective) {
        MPI_Allreduce(&rank, &largest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
      }
    }
    if (with_collective) {
      MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
  }
  return finish();
}
