/* Blurs an image, of which each rank has a stripe. -DSWAPPED swaps two loops, which changes no result. */
#include <mpi.h>
#include <stdio.h>

enum { STEPS = 40, SIDE = 1024 };

static float image[SIDE][SIDE], blurred[SIDE][SIDE];

static void blur(void) {
  for (int outer = 1; outer < SIDE - 1; outer++) {
    for (int inner = 1; inner < SIDE - 1; inner++) {
#ifdef SWAPPED
      int y = inner, x = outer;
#else
      int y = outer, x = inner;
#endif
      blurred[y][x] = (image[y - 1][x] + image[y + 1][x] + image[y][x - 1] + image[y][x + 1]) / 4;
    }
  }
}

static double brighten(void) {
  double sum = 0;
  for (int y = 0; y < SIDE; y++) {
    for (int x = 0; x < SIDE; x++) {
      image[y][x] = 1 + blurred[y][x] / (2 + blurred[y][x]);
      sum += image[y][x];
    }
  }
  return sum;
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double brightness = brighten();
  for (int step = 0; step < STEPS; step++) {
    blur();
    brightness = brighten();
    MPI_Allreduce(MPI_IN_PLACE, &brightness, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) {
    printf("brightness %g\n", brightness);
  }
  return MPI_Finalize();
}
