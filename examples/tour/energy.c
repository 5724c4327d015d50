/* Rank 0 gathers a count and an energy from each of the others, and tells them the sums. */
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 6, COUNT_TAG = 1, ENERGY_TAG = 2 };

static int gather_count(int ranks) {
  int total = 0, part;
  for (int others = 1; others < ranks; others++) {
    MPI_Recv(&part, 1, MPI_INT, MPI_ANY_SOURCE, COUNT_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    total += part;
  }
  return total;
}

static float gather_energy(int ranks) {
  float total = 0, part;
  for (int others = 1; others < ranks; others++) {
    MPI_Recv(&part, 1, MPI_FLOAT, MPI_ANY_SOURCE, ENERGY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    total += part;
  }
  return total;
}

/* Two ranks have large energies that cancel, and the others small ones. */
static float own_energy(int rank, int round) { return rank == 1 ? 1e6f : rank == 2 ? -1e6f : 0.3f * (round + 1); }

int main(int argc, char **argv) {
  int rank, ranks, count = 0;
  float energy = 0, sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int round = 0; round < ROUNDS; round++) {
    if (rank == 0) {
      count += gather_count(ranks);
      energy = gather_energy(ranks);
    } else {
      energy = own_energy(rank, round);
      MPI_Send(&rank, 1, MPI_INT, 0, COUNT_TAG, MPI_COMM_WORLD);
      MPI_Send(&energy, 1, MPI_FLOAT, 0, ENERGY_TAG, MPI_COMM_WORLD);
    }
    MPI_Bcast(&energy, 1, MPI_FLOAT, 0, MPI_COMM_WORLD);
    sum += energy;
  }
  if (rank == 0) {
    printf("count %d, energy %.4f\n", count, sum);
  }
  return MPI_Finalize();
}
