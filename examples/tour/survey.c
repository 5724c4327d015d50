/* The ranks share the tiles of a sky survey, and rank 0 merges what they have found.
 * Sleeps stand for the work, so that it scales alike on any number of cores. */
#include <mpi.h>
#include <unistd.h>

enum { NIGHTS = 10, TILES = 8, TILE_MICROSECONDS = 10000, MERGE_MICROSECONDS = 12000 };

static int scan_tiles(int rank, int ranks) {
  int stars = 0;
  for (int tile = rank; tile < TILES; tile += ranks) {
    usleep(TILE_MICROSECONDS);
    stars += tile;
  }
  return stars;
}

static int merge_catalogue(int known, int found) {
  usleep(MERGE_MICROSECONDS);
  return known + found;
}

int main(int argc, char **argv) {
  int rank, ranks, known = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int night = 0; night < NIGHTS; night++) {
    int stars = scan_tiles(rank, ranks), found = 0;
    MPI_Reduce(&stars, &found, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
      known = merge_catalogue(known, found);
    }
    MPI_Bcast(&known, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
