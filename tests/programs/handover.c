/* On 3 ranks. Rank 1 is 0.3 s late with a message, which passes through new threads of rank 0 to rank 2. */
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static void send_to(int rank) { MPI_Send(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD); }

static void receive_from(int rank) { MPI_Recv(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

static void *receiver(void *unused) {
  receive_from(1);
  return unused;
}

static void *sender(void *unused) {
  send_to(2);
  return unused;
}

static void in_a_thread(void *(*work)(void *)) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
}

/* With an argument the new thread receives, and otherwise it sends. */
int main(int argc, char **argv) {
  int rank, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    usleep(300000);
    send_to(0);
  } else if (rank == 2) {
    receive_from(0);
  } else if (argc > 1) {
    in_a_thread(receiver);
    send_to(2);
  } else {
    receive_from(1);
    in_a_thread(sender);
  }
  return MPI_Finalize();
}
