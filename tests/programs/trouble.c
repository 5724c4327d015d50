/* Two ranks exchange messages, and then come to the bad end that the first argument names. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int is_full = strcmp(argv[1], "full") == 0;
  if (is_full) setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000});
  for (int i = 0; i < (is_full ? 20000 : 10); i++) {
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(argv[1], "crash") == 0 && rank == 0) raise(SIGKILL);
  if (strcmp(argv[1], "abort") == 0 && rank == 0) MPI_Abort(MPI_COMM_WORLD, 7);
  if (strcmp(argv[1], "deadlock") == 0) {
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (strcmp(argv[1], "polling") == 0 && rank == 0) {
    for (int i = 0; i < 1000; i++) MPI_Iprobe(1, 42, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
    raise(SIGKILL);
  }
  if (strcmp(argv[1], "overrun") == 0) MPI_Waitall(argc, calloc(1, sizeof(MPI_Request)), MPI_STATUSES_IGNORE);
  MPI_Finalize();
  if (rank == 0) puts("done");
  if (strcmp(argv[1], "status") != 0) return 0;
  /* A failing rank makes the launcher kill the other, which must have finalized by then. */
  if (rank == 1) return fclose(fopen("finalized", "w"));
  while (remove("finalized") != 0) usleep(1000);
  return 5;
}
