/* A wave on a closed string, which is cut among the ranks. Now and then one of them saves its part. */
#include <mpi.h>
#include <stdio.h>

enum { STEPS = 100, POINTS = 150000, SUBSTEPS = 16, SAVE_EVERY = 20 };

static double height[POINTS + 2], speed[POINTS + 2];

static void swap_ends(int rank, int ranks) {
  int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
  MPI_Sendrecv(&height[POINTS], 1, MPI_DOUBLE, right, 0, &height[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(&height[1], 1, MPI_DOUBLE, left, 1, &height[POINTS + 1], 1, MPI_DOUBLE, right, 1, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

static void advance(void) {
  for (int substep = 0; substep < SUBSTEPS; substep++) {
    for (int i = 1; i <= POINTS; i++) {
      speed[i] += 0.1 * (height[i - 1] - 2 * height[i] + height[i + 1]);
    }
    for (int i = 1; i <= POINTS; i++) {
      height[i] += speed[i];
    }
  }
}

static void save_snapshot(void) {
  FILE *file = tmpfile();
  for (int i = 1; file && i <= POINTS; i++) {
    fprintf(file, "%.17g\n", height[i]);
  }
  if (file) {
    fclose(file);
  }
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int i = 1; i <= POINTS; i++) {
    height[i] = 1 + i % 100 / 100.0;
  }
  for (int step = 1; step <= STEPS; step++) {
    advance();
    if (rank == 0 && step % SAVE_EVERY == 0) {
      save_snapshot();
    }
    swap_ends(rank, ranks);
  }
  return MPI_Finalize();
}
