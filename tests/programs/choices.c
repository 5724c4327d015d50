/* Usage: choices SCENE 0|1, on 3 ranks. Files, which MPI does not see, decide each race by the variant. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, variant, data[4], winner;
static MPI_Request requests[2];

static void give_sign(const char *name) { fclose(fopen(name, "w")); }

static void await_sign(const char *name) {
  while (access(name, F_OK)) usleep(1000);
}

static void tell(int other, int tag) { MPI_Send(&tag, 1, MPI_INT, other, tag, WORLD); }

static void hear(int other, int tag) {
  int word;
  MPI_Recv(&word, 1, MPI_INT, other, tag, WORLD, IGNORE);
}

static void post_both(int first) {
  for (int i = 0; i < 2; i++)
    MPI_Irecv(data + i, 1, MPI_INT, i ? 3 - first : first, 0, WORLD, requests + i); /* posted */
}

/* Ranks 1 and 2 send to rank 0: one of them only after its sign. */
static void send_in_turn(void) {
  if (rank == 2 - variant) await_sign("taken.sign");
  if (rank > 0) tell(0, 0);
}

static void any(void) {
  send_in_turn();
  if (rank == 0) post_both(1);
  for (int i = 0; rank == 0 && i < 2; i++) {
    MPI_Waitany(2, requests, &winner, IGNORE); /* any */
    give_sign("taken.sign");
  }
}

/* Rank 2 sends only when asked, so no call has a choice. The variant swaps the receives. */
static void forced(void) {
  if (rank == 2) hear(0, 1);
  if (rank > 0) return tell(0, 0);
  post_both(1 + variant);
  MPI_Waitany(2, requests, &winner, IGNORE);
  tell(2, 1);
  MPI_Waitany(2, requests, &winner, IGNORE);
}

/* The variant says which rank sends only when asked. */
static void asked(void) {
  if (rank == 2 - variant) MPI_Recv(data, 1, MPI_INT, 0, 1, WORLD, IGNORE); /* asked */
  if (rank > 0) return tell(0, 0);
  post_both(1);
  MPI_Waitany(2, requests, &winner, IGNORE);
  tell(2 - winner, 1);
  MPI_Waitany(2, requests, &winner, IGNORE);
}

/* The same order of requests, in one call or in two. */
static void some(void) {
  int first = 0, indices[2];
  if (rank == 2 && variant) await_sign("taken.sign");
  if (rank > 0) tell(0, 0), tell(0, 1);
  if (rank == 1) hear(0, MPI_ANY_TAG);
  if (rank > 0) return;
  post_both(1);
  hear(1, 1);
  if (!variant) hear(2, 1);
  for (int done = 0, count; done < 2; done += count) {
    MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE); /* some */
    give_sign("taken.sign");
    first = first ? first : count;
  }
  if (variant) hear(2, 1);
  tell(1, first);
}

static void cancel(void) {
  MPI_Status status;
  if (rank == 1 && variant) await_sign("taken.sign");
  if (rank == 1) tell(0, 0), tell(0, 1);
  if (rank == 2) tell(0, 0), tell(0, 0), hear(0, MPI_ANY_TAG);
  if (rank > 0) return;
  MPI_Irecv(data, 1, MPI_INT, 1, 0, WORLD, requests);
  hear(2, 0), hear(2, 0);
  if (!variant) hear(1, 1);
  MPI_Cancel(requests); /* cancel */
  MPI_Wait(requests, &status);
  MPI_Test_cancelled(&status, &winner);
  give_sign("taken.sign");
  if (winner) hear(1, 0), hear(1, 1);
  tell(2, winner);
}

/* One message is never received, and one receive never ends. */
static void stuck(void) {
  send_in_turn();
  if (rank > 0) return;
  MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* stuck */
  give_sign("taken.sign");
  MPI_Irecv(data, 1, MPI_INT, 1 + variant, 0, WORLD, requests);
}

static void (*work)(int);

static void *in_turn(void *argument) {
  int own = argument != NULL;
  if (own != variant) await_sign("worked.sign");
  work(own);
  give_sign("worked.sign");
  return NULL;
}

static void two_threads(void (*each)(int)) {
  pthread_t threads[2];
  work = each;
  for (int i = 0; i < 2; i++) pthread_create(threads + i, NULL, in_turn, i ? data : NULL);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void send_own(int own) { tell(0, own); }

static void steady(void) {
  if (rank == 1) two_threads(send_own);
  if (rank == 0) hear(1, 0), hear(1, 1);
}

static void senders(void) {
  if (rank == 1) two_threads(send_own);
  for (int i = 0; rank == 0 && i < 2; i++)
    MPI_Recv(data, 1, MPI_INT, 1, MPI_ANY_TAG, WORLD, IGNORE); /* senders */
}

static void answer(int own) {
  int word;
  MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* takers */
  tell(0, 2 * own + word);
}

static void takers(void) {
  if (rank == 1) two_threads(answer);
  for (int i = 0; rank == 0 && i < 2; i++) MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD), hear(1, MPI_ANY_TAG);
}

static void *report(void *unused) {
  MPI_Send(data, 1, MPI_INT, 1, winner, WORLD); /* report */
  return unused;
}

/* A thread that is made after a race tells its result. */
static void memory(void) {
  pthread_t thread;
  any();
  if (rank == 0) pthread_create(&thread, NULL, report, NULL), pthread_join(thread, NULL);
  if (rank == 1) hear(0, MPI_ANY_TAG);
}

static void split(void) {
  MPI_Comm part;
  MPI_Comm_split(WORLD, rank == variant, 0, &part);
  MPI_Barrier(part);
}

int main(int count, char **words) {
  const char *names[] = {"any", "forced", "asked", "some", "cancel", "stuck", "steady", "senders", "takers", "memory", "split"};
  void (*scenes[])(void) = {any, forced, asked, some, cancel, stuck, steady, senders, takers, memory, split};
  int level;
  MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank);
  variant = atoi(words[2]);
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
    if (!strcmp(words[1], names[i])) scenes[i]();
  MPI_Barrier(WORLD);
  return MPI_Finalize();
}
