/* What the four communication patterns share. Their structure follows ANACIN-X's description.
 *
 * usage: PROGRAM [FRACTION [ITERATIONS [collective]]]
 * FRACTION, from 0 to 1, is how much of the communication is left to chance. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { PAYLOAD = 64 };

static int rank, ranks, iterations, with_collective;
static double fraction;

static void start(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  fraction = argc > 1 ? atof(argv[1]) : 1;
  iterations = argc > 2 ? atoi(argv[2]) : 5;
  with_collective = argc > 3 && strcmp(argv[3], "collective") == 0;
  MPI_Barrier(MPI_COMM_WORLD);
}

static inline unsigned fresh_seed(void) {
  unsigned seed;
  return getentropy(&seed, sizeof seed) == 0 ? seed : 0;
}

static int finish(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
