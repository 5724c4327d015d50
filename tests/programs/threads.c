/* On two ranks, two threads each use a communicator of their own and one window, at once.
 * Thread T sums T numbers 50 times, puts T numbers, and ends after 10 T polls in vain. */
#include <mpi.h>
#include <pthread.h>

enum { THREADS = 2, SUMS = 50 };

static int rank;
static MPI_Win window;

struct worker {
  pthread_t thread;
  int number, data[THREADS];
  MPI_Comm comm;
};

static void *work(void *state) {
  struct worker *own = state;
  for (int i = 0; i < SUMS; i++) MPI_Allreduce(MPI_IN_PLACE, own->data, own->number, MPI_INT, MPI_SUM, own->comm);
  MPI_Put(own->data, own->number, MPI_INT, 1 - rank, own->number, own->number, MPI_INT, window);
  for (int i = 0, is_found; i < 10 * own->number; i++) MPI_Iprobe(1 - rank, 0, own->comm, &is_found, MPI_STATUS_IGNORE);
  return NULL;
}

int main(int argc, char **argv) {
  static struct worker workers[THREADS];
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(8 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &(int *){NULL}, &window);
  for (int i = 0; i < THREADS; i++) {
    workers[i].number = i + 1;
    MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
  }
  MPI_Win_lock_all(0, window);
  for (int i = 0; i < THREADS; i++) pthread_create(&workers[i].thread, NULL, work, &workers[i]);
  for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
