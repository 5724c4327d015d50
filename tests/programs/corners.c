/* The corners of the standard, on 4 ranks. The first argument names one. Rank 0 sends to rank 1, and
 * the sizes of its messages count up from 1, so that a lost or a wrong pairing shows. */
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
static char data[1 << 20];
static MPI_Request requests[3];
static int rank, size, flag;

static void send(int tag) {
  if (rank == 0) MPI_Send(data, ++size, MPI_CHAR, 1, tag, WORLD);
}

static void receive(int from, int tag) {
  if (rank == 1) MPI_Recv(data, sizeof data, MPI_CHAR, from, tag, WORLD, IGNORE);
}

static void post(int from, int tag, int room, int slot) {
  requests[slot] = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Irecv(data + 100 * slot, room, MPI_CHAR, from, tag, WORLD, &requests[slot]);
}

/* Requests that end without a wait or a test. */
static void freed(void) {
  post(0, 0, 99, 0);
  if (rank == 1) MPI_Cancel(requests), MPI_Request_free(requests);
  MPI_Barrier(WORLD);
  send(0), receive(0, 0);
  send(0), post(MPI_ANY_SOURCE, 0, 99, 0);
  while (!flag) MPI_Request_get_status(*requests, &flag, IGNORE);
  if (rank == 1) MPI_Request_free(requests);
  if (rank == 0) MPI_Isend(data, ++size, MPI_CHAR, 1, 0, WORLD, requests), MPI_Request_free(requests);
  receive(0, 0);
}

/* Messages have come when their status says so, which is before the barrier and their wait. */
static void peeked(void) {
  for (int i = 0; i < 2; i++) post(MPI_ANY_SOURCE, i, 99, i), send(i);
  while (!flag) MPI_Request_get_status(requests[0], &flag, IGNORE);
#if 10 * MPI_VERSION + MPI_SUBVERSION >= 41
  for (flag = 0; !flag;) MPI_Request_get_status_all(2, requests, &flag, MPI_STATUSES_IGNORE);
#else
  for (flag = 0; !flag;) MPI_Request_get_status(requests[1], &flag, IGNORE);
#endif
  MPI_Barrier(WORLD);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* Requests of files among those of messages. */
static void filed(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_SELF, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_iwrite_at(file, rank, &size, 1, MPI_CHAR, &requests[1]);
  post(0, 0, 99, 0), MPI_Wait(&requests[1], IGNORE), send(0), MPI_Wait(requests, IGNORE);
  MPI_File_read_at_all_begin(file, rank, data, 1, MPI_CHAR);
  MPI_File_read_at_all_end(file, data, IGNORE);
  MPI_File_close(&file);
}

/* Open MPI replaces a persistent request that is started while its last message is still buffered. */
static void restarted(void) {
  static char buffer[4 * sizeof data];
  if (rank == 0) {
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Bsend_init(data, sizeof data, MPI_CHAR, 1, 0, WORLD, requests);
    for (int i = 0; i < 3; i++) i % 2 ? MPI_Start(requests) : MPI_Startall(1, requests), MPI_Wait(requests, IGNORE);
    MPI_Wait(requests, IGNORE);
    MPI_Request_free(requests);
  }
  MPI_Barrier(WORLD);
  for (int i = 0; i < 3; i++) receive(0, 0);
}

/* A probe makes a wildcard of the receive that takes its message, and of no other. */
static void probed(void) {
  for (int i = 0; i < 4; i++) send(i < 2 ? 0 : i);
  if (rank != 1) return;
  MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, IGNORE);
  receive(MPI_ANY_SOURCE, 0), receive(0, 0);
  for (int tag = 2; tag < 4; tag++) MPI_Probe(MPI_ANY_SOURCE, tag, WORLD, IGNORE);
  receive(0, 2), receive(0, 3);
}

/* Nobody as the peer, and requests that are null. */
static void empty(void) {
  int count, indices[3];
  MPI_Message message;
  MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, IGNORE);
  MPI_Imrecv(data, 1, MPI_CHAR, &message, &requests[0]);
  MPI_Irecv(data, 1, MPI_CHAR, MPI_PROC_NULL, MPI_ANY_TAG, WORLD, &requests[1]);
  send(0), post(0, MPI_ANY_TAG, 99, 2);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
  MPI_Waitsome(3, requests, &count, indices, MPI_STATUSES_IGNORE);
  MPI_Test(requests, &flag, IGNORE);
  assert(count == MPI_UNDEFINED && flag);
}

/* A message that is too long is received all the same, and the other requests may stay pending. */
static void truncated(void) {
  int index, count;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  post(MPI_ANY_SOURCE, 0, 0, 0), post(MPI_ANY_SOURCE, 1, 99, 1);
  /* MPICH 5 returns something else for a message that came before its receive, also unrecorded. */
  MPI_Barrier(WORLD);
  send(0), send(1);
  assert(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) == (rank == 1 ? MPI_ERR_IN_STATUS : MPI_SUCCESS));
  MPI_Wait(&requests[1], IGNORE);
  send(0), post(MPI_ANY_SOURCE, 0, 1, 0);
  MPI_Waitany(1, requests, &index, IGNORE);
  send(0), post(MPI_ANY_SOURCE, 0, 1, 0);
  MPI_Waitsome(1, requests, &count, &index, MPI_STATUSES_IGNORE);
}

/* Rank 0 broadcasts to ranks 2 and 3, and rank 1 has no part in that. */
static void across(void) {
  MPI_Comm half, both, copy;
  MPI_Comm_split(WORLD, rank / 2, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 2 : 0, 9, &both);
  MPI_Bcast(data, 1, MPI_CHAR, rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0, both);
  /* The second copy gets the handle of the first. */
  for (int i = 0; i < 2; i++) {
    MPI_Intercomm_merge(both, (rank < 2) == i, &copy);
    if (rank == 0) MPI_Send(data, ++size, MPI_CHAR, 1 + 2 * i, 0, copy);
    if (rank == 1) MPI_Recv(data, 99, MPI_CHAR, 2 * i, 0, copy, IGNORE);
    MPI_Comm_free(&copy);
  }
}

static void *complete(void *request) {
  MPI_Wait(request, IGNORE);
  return NULL;
}

/* One thread posts, and others complete. */
static void handed(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) post(MPI_ANY_SOURCE, 0, 99, i), pthread_create(&threads[i], NULL, complete, &requests[i]);
  for (int i = 0; i < 3; i++) send(0);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#if MPI_VERSION < 4
#define MPI_Send_c MPI_Send
#define MPI_Recv_c MPI_Recv
#endif

static void newer(void) {
  MPI_Comm copies[2];
  MPI_Group group;
  MPI_Comm_group(WORLD, &group);
  for (int i = 0; i < 2; i++) MPI_Comm_create_from_group(group, "copy", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &copies[i]);
  /* The ranks first use these in opposite orders. */
  for (int i = 0; rank == 0 && i < 2; i++) MPI_Send_c(data, ++size, MPI_CHAR, 1, i, copies[i]);
  for (int i = 1; rank == 1 && i >= 0; i--) MPI_Recv_c(data, 99, MPI_CHAR, 0, i, copies[i], IGNORE);
  if (rank == 0) MPI_Isendrecv(data, ++size, MPI_CHAR, 1, 7, data + 100, 0, MPI_CHAR, 1, 8, WORLD, requests);
  if (rank == 1) MPI_Isendrecv(data, 0, MPI_CHAR, 0, 8, data + 100, 99, MPI_CHAR, 0, 7, WORLD, requests);
  if (rank < 2) MPI_Wait(requests, IGNORE);
  MPI_Bcast_init(data, 1, MPI_CHAR, 0, WORLD, MPI_INFO_NULL, requests);
  for (int i = 0; i < 2; i++) MPI_Start(requests), MPI_Wait(requests, IGNORE);
  MPI_Request_free(requests);
}

static void partitioned(void) {
  if (rank == 0) MPI_Psend_init(data, 1, 9, MPI_CHAR, 1, 0, WORLD, MPI_INFO_NULL, requests);
  if (rank == 1) MPI_Precv_init(data, 1, 9, MPI_CHAR, 0, 0, WORLD, MPI_INFO_NULL, requests);
  if (rank < 2) MPI_Start(requests);
  if (rank == 0) MPI_Pready(0, *requests);
  if (rank < 2) MPI_Wait(requests, IGNORE), MPI_Request_free(requests);
  send(0), receive(0, 0);
}
#endif

#define OFFER(corner) if (strcmp(argv[1], #corner) == 0) corner()

int main(int argc, char **argv) {
  /* With threads, Open MPI 4.1 hangs in an MPI_Waitall of a request that has failed already. */
  MPI_Init_thread(&argc, &argv, strcmp(argv[1], "truncated") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
  MPI_Comm_rank(WORLD, &rank);
  OFFER(freed);
  OFFER(peeked);
  OFFER(filed);
  OFFER(restarted);
  OFFER(probed);
  OFFER(empty);
  OFFER(truncated);
  OFFER(across);
  OFFER(handed);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  OFFER(newer);
  OFFER(partitioned);
#endif
  return MPI_Finalize();
}
