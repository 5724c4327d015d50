/* Usage: polling test|probe|wildcard early|late|extra
 * Rank 0 polls for a question, and answers it before or after its other work, as it comes early or late.
 * With `extra` the question comes early too, but rank 0 first sends a further message of its own accord. */
#include <mpi.h>
#include <string.h>

enum { QUESTION, ANSWER, WORK };

static void tell(int peer, int tag) {
  MPI_Send(NULL, 0, MPI_INT, peer, tag, MPI_COMM_WORLD);
}

static void hear(int peer) { MPI_Recv(NULL, 0, MPI_INT, peer, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

int main(int argc, char **argv) {
  int rank, found = 0, tests = !strcmp(argv[1], "test"), source = strcmp(argv[1], "wildcard") ? 1 : MPI_ANY_SOURCE;
  int is_late = !strcmp(argv[2], "late"), has_extra = !strcmp(argv[2], "extra"), has_worked = 0;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    if (is_late) hear(0);
    tell(0, QUESTION);
    for (int left = 2 - is_late + has_extra; left > 0; left--) hear(0);
    return MPI_Finalize();
  }
  if (has_extra) tell(1, WORK);
  if (tests) MPI_Irecv(NULL, 0, MPI_INT, 1, QUESTION, MPI_COMM_WORLD, &request);
  while (!found) {
    if (tests) MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    if (!tests) MPI_Iprobe(source, QUESTION, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (is_late && !has_worked) tell(1, WORK);
    has_worked = is_late;
  }
  if (!tests) hear(1);
  tell(1, ANSWER);
  if (!has_worked) tell(1, WORK);
  return MPI_Finalize();
}
