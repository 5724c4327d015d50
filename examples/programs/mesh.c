/* An unstructured mesh: in each iteration a rank draws a few neighbours, the same in every run,
 * and sends to them. It takes the last of its own messages as they come. */
#include "pattern.h"

enum { NEIGHBOURS = 6 };

static void exchange(int iteration, unsigned *seed) {
  int sends_to[ranks], receives_from[ranks], senders = 0, pending = 0;
  memset(sends_to, 0, sizeof sends_to);
  for (int i = 0; i < NEIGHBOURS; i++) {
    sends_to[rand_r(seed) % ranks] = 1;
  }
  sends_to[rank] = 0;
  MPI_Alltoall(sends_to, 1, MPI_INT, receives_from, 1, MPI_INT, MPI_COMM_WORLD);
  for (int other = 0; other < ranks; other++) {
    senders += receives_from[other];
  }

  double boundary[PAYLOAD] = {rank}, halos[ranks][PAYLOAD];
  MPI_Request requests[2 * ranks];
  for (int other = 0; other < ranks; other++) {
    if (receives_from[other]) {
      int source = pending < senders - (int)(senders * fraction) ? other : MPI_ANY_SOURCE;
      MPI_Irecv(halos[other], PAYLOAD, MPI_DOUBLE, source, iteration, MPI_COMM_WORLD, &requests[pending++]); /* varies */
    }
  }
  for (int other = 0; other < ranks; other++) {
    if (sends_to[other]) {
      MPI_Isend(boundary, PAYLOAD, MPI_DOUBLE, other, iteration, MPI_COMM_WORLD, &requests[pending++]);
    }
  }
  for (int i = 0; i < pending; i++) {
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  }
}

int main(int argc, char **argv) {
  start(argc, argv);
  unsigned seed = (unsigned)rank + 1;
  for (int iteration = 0; iteration < iterations; iteration++) {
    exchange(iteration, &seed);
  }
  return finish();
}
