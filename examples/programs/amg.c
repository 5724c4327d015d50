/* AMG2013: each rank asks all others, and answers the last of their requests as they come.
 * The collective variant ends each iteration with a reduction. */
#include "pattern.h"

static int peer(int index) { return index < rank ? index : index + 1; }

static void answer(int asker, int tag) {
  double data[PAYLOAD];
  MPI_Recv(data, PAYLOAD, MPI_DOUBLE, asker, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(data, PAYLOAD, MPI_DOUBLE, asker, tag + 1, MPI_COMM_WORLD);
}

static void exchange(int tag) {
  int peers = ranks - 1, named = peers - (int)(peers * fraction);
  double question[PAYLOAD] = {rank}, replies[ranks][PAYLOAD];
  MPI_Request asked[ranks], replied[ranks];
  MPI_Status statuses[ranks];
  for (int i = 0; i < peers; i++) {
    int source = i < named ? peer(i) : MPI_ANY_SOURCE;
    MPI_Irecv(replies[i], PAYLOAD, MPI_DOUBLE, source, tag + 1, MPI_COMM_WORLD, &replied[i]); /* varies */
  }
  for (int i = 0; i < peers; i++) {
    MPI_Isend(question, PAYLOAD, MPI_DOUBLE, peer(i), tag, MPI_COMM_WORLD, &asked[i]);
  }
  for (int i = 0; i < named; i++) {
    answer(peer(i), tag);
  }
  for (int i = named; i < peers; i++) {
    MPI_Probe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, statuses); /* varies */
    answer(statuses[0].MPI_SOURCE, tag);
  }
  MPI_Waitall(peers, asked, statuses);
  for (int i = 0; i < peers; i++) {
    MPI_Wait(&replied[i], MPI_STATUS_IGNORE);
  }
}

int main(int argc, char **argv) {
  start(argc, argv);
  for (int iteration = 0; iteration < iterations; iteration++) {
    exchange(2 * iteration);
    if (with_collective) {
      int sum;
      MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
  }
  return finish();
}
