/* A heat equation on a ring of ranks, with two faults to find: rank 5 owns more cells than the
 * others, and rank 2 now and then refines its part.
 *
 * usage: stencil [STEPS [CELLS]] */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { HALO = 256, REDUCE_EVERY = 10, REFINE_EVERY = 67, REFINE_SWEEPS = 12 };

static void exchange_halos(double *cells, int count, int rank, int ranks) {
  int left = (rank + ranks - 1) % ranks;
  int right = (rank + 1) % ranks;
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Irecv(cells, HALO, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(cells + HALO + count, HALO, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(cells + count, HALO, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(cells + HALO, HALO, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, statuses);
}

static double sweep(double *cells, int count) {
  double change = 0;
  for (int i = HALO; i < HALO + count; i++) {
    double step = 0.25 * (cells[i - 1] - 2 * cells[i] + cells[i + 1]);
    cells[i] += step;
    change += step * step;
  }
  return change;
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int steps = argc > 1 ? atoi(argv[1]) : 150;
  int count = (argc > 2 ? atoi(argv[2]) : 40000) * (rank == 5 ? 3 : 2) / 2;
  double *cells = malloc((count + 2 * HALO) * sizeof *cells);
  for (int i = 0; i < count + 2 * HALO; i++) {
    cells[i] = 1 + rank + i % 7;
  }

  double residual = 0;
  for (int step = 1; step <= steps; step++) {
    exchange_halos(cells, count, rank, ranks);
    double change = sweep(cells, count);
    for (int i = 0; rank == 2 && step % REFINE_EVERY == 0 && i < REFINE_SWEEPS; i++) {
      change = sweep(cells, count);
    }
    if (step % REDUCE_EVERY == 0) {
      MPI_Allreduce(&change, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
  }
  if (rank == 0) {
    printf("residual %g\n", residual);
  }
  free(cells);
  MPI_Finalize();
  return 0;
}
