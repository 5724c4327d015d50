/* Particles in a box, of which each rank has an equal part. They have drifted to one side. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 80, PARTICLES = 4500 };

typedef struct {
  double x, y, speed;
} Particle;

static double chance(void) { return rand() / (double)RAND_MAX; }

static int scatter(Particle *own, int rank, int ranks) {
  int count = 0;
  for (int i = 0; i < PARTICLES; i++) {
    double near = chance(), far = chance();
    Particle particle = {near > far ? near : far, chance(), chance()};
    if ((int)(particle.x * ranks) == rank) {
      own[count++] = particle;
    }
  }
  return count;
}

static void move(Particle *own, int count) {
  for (int substep = 0; substep < 100; substep++) {
    for (int i = 0; i < count; i++) {
      own[i].y += 1e-4 * own[i].speed;
      own[i].y -= (int)own[i].y;
    }
  }
}

static long count_collisions(const Particle *own, int count) {
  long collisions = 0;
  for (int i = 0; i < count; i++) {
    for (int j = 0; j < i; j++) {
      double dx = own[i].x - own[j].x, dy = own[i].y - own[j].y;
      collisions += dx * dx + dy * dy < 1e-4;
    }
  }
  return collisions;
}

int main(int argc, char **argv) {
  static Particle own[PARTICLES];
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int count = scatter(own, rank, ranks);
  long total = 0;
  for (int step = 0; step < STEPS; step++) {
    move(own, count);
    long collisions = count_collisions(own, count);
    MPI_Allreduce(MPI_IN_PLACE, &collisions, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    total += collisions;
  }
  if (rank == 0) {
    printf("%ld collisions\n", total);
  }
  return MPI_Finalize();
}
