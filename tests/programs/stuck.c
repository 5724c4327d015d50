/* stuck SEED FAULT A B: random communication, in which ranks A and B then go wrong in the way that FAULT names. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IS(name) (strcmp(fault, name) == 0)

enum { STEPS = 30, STYLES = 7, LARGE = 1 << 19, PLANTED = 90 };
static int rank, size, data[LARGE];
static MPI_Comm copy, half;
static unsigned state;

/* The same on all ranks. */
static int draw(int bound) { return rand_r(&state) / 16 % bound; }

static void receive(int style, int from, int tag, MPI_Comm comm) {
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  int done = 0;
  if (style >= 1 && style <= 4) MPI_Irecv(data, 1, MPI_INT, from, tag, comm, requests + 1);
  if (style == 1) MPI_Wait(requests + 1, MPI_STATUS_IGNORE);
  if (style == 2) MPI_Waitany(2, requests, &done, MPI_STATUS_IGNORE);
  while (style == 3 && !done) MPI_Test(requests + 1, &done, MPI_STATUS_IGNORE);
  for (; style == 4 && !done; usleep(200)) MPI_Test(requests + 1, &done, MPI_STATUS_IGNORE);
  if (style == 5) MPI_Probe(from, tag, comm, MPI_STATUS_IGNORE);
  for (; style == 6 && !done; usleep(50)) MPI_Iprobe(from, tag, comm, &done, MPI_STATUS_IGNORE);
  if (style == 0 || style >= 5) MPI_Recv(data, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE);
}

static void step(void) {
  int kind = draw(6), from = draw(size), to = (from + 1 + draw(size - 1)) % size, style = draw(STYLES), mine = 0;
  MPI_Comm comm = draw(2) ? WORLD : copy;
  MPI_Request requests[2];
  if (kind <= 1 && rank == from) MPI_Send(&mine, 1, MPI_INT, to, 1, comm);
  if (kind <= 1 && rank == to) receive(style, from, 1, comm);
  if (kind == 2) MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_SUM, style % 2 ? half : comm);
  if (kind == 3) MPI_Bcast(&mine, 1, MPI_INT, from, comm);
  if (kind == 4) {
    MPI_Irecv(data, 1, MPI_INT, (rank + size - 1) % size, 2, comm, requests);
    MPI_Isend(&mine, 1, MPI_INT, (rank + 1) % size, 2, comm, requests + 1);
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
  }
  if (kind == 5) MPI_Barrier(comm);
}

static __attribute__((noinline)) void dawdle(int microseconds) {
  usleep((useconds_t)microseconds);
  data[1]++;
}

static void *listen_to_all(void *unused) {
  MPI_Recv(data + 3, 1, MPI_INT, MPI_ANY_SOURCE, PLANTED + 6, WORLD, MPI_STATUS_IGNORE);
  return unused;
}

static void go_wrong(const char *fault, int a, int b) {
  int style = draw(STYLES), other = rank == a ? b : a, is_involved = rank == a || rank == b, flag;
  if (IS("listeners")) pthread_create(&(pthread_t){0}, NULL, listen_to_all, NULL);
  if ((IS("cycle") || IS("listeners")) && is_involved) receive(style, other, PLANTED, WORLD);
  if (IS("sends") && is_involved) MPI_Send(data, LARGE, MPI_INT, other, PLANTED, WORLD);
  if (IS("crossed")) MPI_Barrier(rank == a ? copy : WORLD);
  if ((IS("tag") || IS("communicator")) && rank == a) MPI_Send(data, 1, MPI_INT, b, PLANTED + IS("tag"), IS("tag") ? WORLD : copy);
  if ((IS("tag") || IS("communicator") || IS("skip")) && rank == b) receive(style, a, PLANTED, WORLD);
  if (IS("any") && rank == b) receive(style, MPI_ANY_SOURCE, PLANTED, WORLD);
  if (IS("gather") && rank != a && rank != b) MPI_Send(data, 1, MPI_INT, b, PLANTED, WORLD);
  for (int i = 1; IS("gather") && rank == b && i < size; i++) receive(style, MPI_ANY_SOURCE, PLANTED, WORLD);
  if (IS("collective") && rank == a) MPI_Bcast(data, 1, MPI_INT, b, WORLD);
  if (IS("root")) MPI_Bcast(data, 1, MPI_INT, rank == a ? b : a, WORLD);
  if (IS("end") && rank == a) exit(MPI_Finalize());
  if (IS("abort") && rank == a) MPI_Abort(WORLD, 1);
  while ((IS("away") || IS("any")) && rank == a) dawdle(1000);
  while (IS("slow")) {
    if (rank == a) dawdle(700000);
    MPI_Barrier(WORLD);
  }
  while (IS("busy")) {
    for (double until = MPI_Wtime() + 0.002; MPI_Wtime() < until;) data[1]++;
    MPI_Iprobe(other, PLANTED, WORLD, &flag, MPI_STATUS_IGNORE);
  }
  if (IS("skip") || IS("gather") || IS("collective") || IS("end")) MPI_Barrier(WORLD);
}

int main(int count, char **words) {
  MPI_Init_thread(&count, &words, strcmp(words[2], "listeners") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &(int){0});
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  /* No wait is for this one, so it must not get the blame. */
  MPI_Request idle;
  MPI_Irecv(data + 2, 1, MPI_INT, (rank + 1) % size, PLANTED + 5, copy, &idle);
  state = (unsigned)atoi(words[1]);
  for (int left = 3 + draw(STEPS); left > 0; left--) step();
  if (!strcmp(words[2], "slow")) dawdle(700000);
  MPI_Barrier(WORLD);
  go_wrong(words[2], atoi(words[3]), atoi(words[4]));
  for (int left = STEPS; left > 0; left--) step();
  MPI_Barrier(WORLD);
  MPI_Cancel(&idle);
  MPI_Wait(&idle, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
