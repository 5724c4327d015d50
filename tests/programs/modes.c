/* Every way to send and receive, on 4 ranks. Rank 0 sends to rank 1, and each message's size in
 * bytes is its own, so that a wrong pairing shows in the sizes. */
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
static char data[4096], room[8][4096];
static MPI_Status statuses[4];
static MPI_Request requests[4];

static void sender(void) {
  static char buffer[8192];
  MPI_Buffer_attach(buffer, sizeof buffer);
  MPI_Send(data, 1, MPI_CHAR, 1, 1, WORLD);
  MPI_Ssend(data, 1, MPI_SHORT, 1, 2, WORLD);
  MPI_Bsend(data, 3, MPI_CHAR, 1, 3, WORLD);
  for (int size = 4; size <= 5; size++) MPI_Isend(data, size, MPI_CHAR, 1, 4, WORLD, &requests[size - 4]);
  MPI_Waitall(2, requests, statuses);
  for (int size = 6; size <= 16; size++) MPI_Send(data, size, MPI_CHAR, 1, size, WORLD);
  MPI_Send_init(data, 17, MPI_CHAR, 1, 17, WORLD, requests);
  for (int i = 0; i < 2; i++) {
    MPI_Start(requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(requests);
  MPI_Send(data, 99, MPI_CHAR, MPI_PROC_NULL, 0, WORLD);
}

static void post(int tag) { MPI_Irecv(room[tag % 8], 99, MPI_CHAR, MPI_ANY_SOURCE, tag, WORLD, requests); }

static void receiver(void) {
  int flag = 0, index, count = 0;
  MPI_Message message;
  MPI_Iprobe(2, 77, WORLD, &flag, MPI_STATUS_IGNORE);
  MPI_Recv(data, 99, MPI_CHAR, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
  MPI_Recv(data, 99, MPI_SHORT, MPI_ANY_SOURCE, 2, WORLD, statuses);
  assert(statuses[0].MPI_SOURCE == 0);
  MPI_Recv(data, 99, MPI_CHAR, 0, 3, WORLD, statuses);
  /* Waited for in the reverse order of posting. */
  for (int i = 0; i < 2; i++) MPI_Irecv(room[i], 99, MPI_CHAR, 0, 4, WORLD, &requests[i]);
  for (int i = 1; i >= 0; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  for (post(6), flag = 0; !flag;) MPI_Test(requests, &flag, MPI_STATUS_IGNORE);
  for (post(7), flag = 0; !flag;) MPI_Testall(1, requests, &flag, statuses);
  for (post(8), flag = 0; !flag;) MPI_Testany(2, requests, &index, &flag, MPI_STATUS_IGNORE);
  for (post(9); count == 0;) MPI_Testsome(2, requests, &count, &index, statuses);
  post(10);
  MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  assert(index == MPI_UNDEFINED);
  post(11);
  MPI_Waitsome(2, requests, &count, &index, statuses);
  post(99);
  MPI_Cancel(requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Probe(MPI_ANY_SOURCE, 12, WORLD, statuses);
  MPI_Recv(data, 99, MPI_CHAR, statuses[0].MPI_SOURCE, 12, WORLD, MPI_STATUS_IGNORE);
  for (flag = 0; !flag;) MPI_Iprobe(0, 13, WORLD, &flag, MPI_STATUS_IGNORE);
  MPI_Recv(data, 99, MPI_CHAR, 0, 13, WORLD, MPI_STATUS_IGNORE);
  MPI_Mprobe(MPI_ANY_SOURCE, 14, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(data, 99, MPI_CHAR, &message, MPI_STATUS_IGNORE);
  for (flag = 0; !flag;) MPI_Improbe(0, 15, WORLD, &flag, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(data, 99, MPI_CHAR, &message, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  assert(MPI_Send(data, 1, MPI_CHAR, 3, -5, WORLD) != MPI_SUCCESS);
  assert(MPI_Recv(data, 1, MPI_CHAR, 0, 16, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  MPI_Recv_init(data, 99, MPI_CHAR, MPI_ANY_SOURCE, 17, WORLD, requests);
  for (int i = 0; i < 2; i++) {
    MPI_Startall(1, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(requests);
}

/* One message of `size` bytes to the next member, all with the same tag. */
static void shift(MPI_Comm comm, int size) {
  int rank, ranks;
  char own[256];
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  MPI_Sendrecv(data, size, MPI_CHAR, (rank + 1) % ranks, 0, own, 256, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
}

static void *in_thread(void *comm) {
  shift(*(MPI_Comm *)comm, 105);
  return NULL;
}

static void communicators(int rank) {
  MPI_Comm half, copies[2], ring, reversed, across;
  MPI_Group world, group;
  MPI_Comm_split(WORLD, rank % 2, -rank, &half);
  shift(half, 100);
  MPI_Comm_dup(WORLD, &copies[0]);
  MPI_Comm_idup(WORLD, &copies[1], requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  /* Two communicators of the same members must not be confused. */
  for (int i = 0; rank == 2 && i < 2; i++) MPI_Send(data, 101 + i, MPI_CHAR, 3, 0, copies[i]);
  for (int i = 1; rank == 3 && i >= 0; i--) MPI_Recv(data, 256, MPI_CHAR, 2, 0, copies[i], MPI_STATUS_IGNORE);
  MPI_Cart_create(WORLD, 1, (int[]){4}, (int[]){1}, 0, &ring);
  shift(ring, 103);
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 3, (int[]){3, 2, 0}, &group);
  MPI_Comm_create(WORLD, group, &reversed);
  if (reversed != MPI_COMM_NULL) shift(reversed, 104);
  pthread_t thread;
  pthread_create(&thread, NULL, in_thread, &copies[0]);
  pthread_join(thread, NULL);
  MPI_Intercomm_create(half, 0, WORLD, 3 - rank % 2, 5, &across);
  if (rank == 2) MPI_Send(data, 106, MPI_CHAR, 1, 0, across);
  if (rank == 1) MPI_Recv(data, 256, MPI_CHAR, MPI_ANY_SOURCE, 0, across, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  int rank, provided, sum = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(WORLD, &rank);
  if (rank == 0) sender();
  if (rank == 1) receiver();
  MPI_Barrier(WORLD);
  communicators(rank);
  MPI_Ireduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 2, WORLD, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Bcast(&sum, 1, MPI_INT, 2, WORLD);
  MPI_Win window;
  int *exposed;
  MPI_Win_allocate(sizeof sum, 1, MPI_INFO_NULL, WORLD, &exposed, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&sum, 1, MPI_INT, (rank + 1) % 4, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  if (rank == 0) printf("sum %d\n", *exposed);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
