/* On two ranks, each pattern in turn makes one of them wait for 0.3 s. */
#include <mpi.h>
#include <unistd.h>

#define LATE(who, call) (MPI_Barrier(MPI_COMM_WORLD), usleep(rank == who ? 300000 : 0), call)

int main(int argc, char **argv) {
  int rank, in = 0, out;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  LATE(1, MPI_Bcast(&in, 1, MPI_INT, 1, MPI_COMM_WORLD));
  LATE(0, MPI_Reduce(&in, &out, 1, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD));
  LATE(0, MPI_Scan(&in, &out, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
  LATE(1, rank ? MPI_Recv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) : MPI_Ssend(&in, 1, MPI_INT, 1, 0, MPI_COMM_WORLD));
  return MPI_Finalize();
}
