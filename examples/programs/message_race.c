/* All ranks send to rank 0, which takes the last of them as they come. */
#include "pattern.h"

static void gather_results(int iteration) {
  double result[PAYLOAD];
  int unnamed = (int)((ranks - 1) * fraction);
  for (int sender = 1; sender < ranks - unnamed; sender++) {
    MPI_Recv(result, PAYLOAD, MPI_DOUBLE, sender, iteration, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < unnamed; i++) {
    MPI_Recv(result, PAYLOAD, MPI_DOUBLE, MPI_ANY_SOURCE, iteration, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* varies */
  }
}

int main(int argc, char **argv) {
  start(argc, argv);
  for (int iteration = 0; iteration < iterations; iteration++) {
    if (rank == 0) {
      gather_results(iteration);
    } else {
      double result[PAYLOAD] = {rank};
      MPI_Send(result, PAYLOAD, MPI_DOUBLE, 0, iteration, MPI_COMM_WORLD);
    }
  }
  return finish();
}
