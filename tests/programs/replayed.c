/* usage: replayed CASE [WORD]. For three ranks, of which rank 0 takes a message from each other. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define KEPT static __attribute__((noipa))
#define IS(name) (strcmp(words[1], name) == 0)

static int rank;
static const char *word = "";

/* Each gives rank 0 the first sender. With a digit as the word, that rank is early. */
#define RACE(name, tag)                                                       \
  KEPT int name(void) {                                                       \
    int first = 0, second;                                                    \
    if (rank && atoi(word) && atoi(word) != rank) usleep(100000);             \
    if (rank) MPI_Send(&rank, 1, MPI_INT, 0, tag, WORLD);                     \
    for (int i = 0; i < 2 && !rank; i++)                                      \
      MPI_Recv(i ? &second : &first, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE); \
    MPI_Barrier(WORLD);                                                       \
    return first;                                                             \
  }
RACE(harmless, 1)
RACE(decisive, 2)

/* The winner gets a task, and so only it answers. */
KEPT int follower(int winner) {
  MPI_Request request;
  MPI_Bcast(&winner, 1, MPI_INT, 0, WORLD);
  if (rank == winner) MPI_Send(&rank, 1, MPI_INT, 0, 3, WORLD);
  if (rank == 0 && *word == 'b') MPI_Recv(&winner, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, MPI_STATUS_IGNORE);
  if (rank == 0 && *word != 'b') {
    MPI_Irecv(&winner, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  return winner;
}

/* With a word, it waits for the two in the other order, and for ever. */
KEPT void wait_in_order(void) {
  int values[2];
  MPI_Request requests[2];
  if (rank == 0) {
    for (int i = 0; i < 2; i++) MPI_Irecv(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
    MPI_Wait(&requests[*word != 0], MPI_STATUS_IGNORE);
  }
  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
  MPI_Barrier(WORLD);
  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);
  if (rank == 0) MPI_Wait(&requests[*word == 0], MPI_STATUS_IGNORE);
}

/* Rank 0 polls for as many milliseconds as the word says; or, without one, for what never comes. */
KEPT void poll_for_a_while(void) {
  int is_there = 0;
  for (double end = MPI_Wtime() + atof(word) / 1000; !rank && (!*word || MPI_Wtime() < end); usleep(500)) {
    MPI_Iprobe(1, 9, WORLD, &is_there, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(WORLD);
}

static void *take_in_thread(void *tag) {
  long first = 0, value;
  for (int i = 0; i < 2 && !rank; i++) MPI_Recv(i ? &value : &first, 1, MPI_LONG, MPI_ANY_SOURCE, (long)tag, WORLD, MPI_STATUS_IGNORE);
  if (rank && atoi(word) != rank) usleep(100000);
  if (rank) MPI_Send(&(long){rank}, 1, MPI_LONG, 0, (long)tag, WORLD);
  return (void *)first;
}

/* The word also says which thread begins. */
KEPT int in_threads(void) {
  pthread_t threads[2];
  void *results[2];
  for (long i = 0; i < 2; i++) pthread_create(&threads[i], NULL, take_in_thread, (void *)(5 + (i + atoi(word)) % 2)), usleep(10000);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], &results[i]);
  return 10 * (long)results[0] + (long)results[1];
}

KEPT int exposes_window(void) {
  int *cell, is_done = 0, failures = 0;
  MPI_Win window;
  MPI_Group all, other;
  MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, WORLD, &cell, &window);
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 1, &(int){!rank}, &other);
  if (rank == 0) for (MPI_Win_post(other, 0, window); MPI_Win_test(window, &is_done), !is_done; usleep(100)) failures++;
  if (rank == 1) usleep(20000 * atoi(word)), MPI_Win_start(other, 0, window), MPI_Win_complete(window);
  MPI_Win_free(&window);
  return failures;
}

/* Rank 2's message is too long for the first receive, which then ends the job. */
KEPT void truncates(void) {
  int cells[2] = {0};
  if (rank) MPI_Send(cells, rank, MPI_INT, 0, 7, WORLD);
  for (int room = 1; room < 3 && !rank; room++) usleep(2000), MPI_Recv(cells, room, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, MPI_STATUS_IGNORE);
}

/* Dies before it learns what the first receive got. The rank in the word is early. */
KEPT void dies_with_open_receive(void) {
  int cells[2];
  MPI_Request request;
  if (rank) usleep(atoi(word) == rank ? 0 : 200000), MPI_Send(&rank, 1, MPI_INT, 0, 8, WORLD);
  if (!rank) MPI_Irecv(cells, 1, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, &request);
  if (!rank) MPI_Recv(cells + 1, 1, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, MPI_STATUS_IGNORE), raise(SIGSEGV);
}

static int queries;
static int on_query(void *state, MPI_Status *status) { return queries++, MPI_Status_set_cancelled(status, 0); }
static int on_free(void *state) { return MPI_SUCCESS; }
static int on_cancel(void *state, int is_complete) { return MPI_SUCCESS; }

KEPT int counts_queries(void) {
  MPI_Request request;
  int is_done = 0;
  MPI_Grequest_start(on_query, on_free, on_cancel, NULL, &request);
  MPI_Grequest_complete(request);
  while (!is_done) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
  return queries;
}

static long nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_nsec;
}

int main(int count, char **words) {
  int level, result = 0;
  MPI_Init_thread(&count, &words, IS("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(WORLD, &rank);
  if (count > 2) word = words[2];
  if (IS("order")) wait_in_order();
  if (IS("poll")) poll_for_a_while();
  if (IS("threads")) result = in_threads();
  if (IS("window")) result = exposes_window();
  if (IS("long")) truncates();
  if (IS("open")) dies_with_open_receive();
  if (IS("queries")) return counts_queries() != 1 || MPI_Finalize();
  if (IS("sum")) return result = harmless() + decisive(), rank || printf("%g\n", 0.06 * (result - 2)), MPI_Finalize();
  int first = IS("long") || IS("order") || IS("poll") || IS("threads") || IS("window") ? result : (harmless(), decisive());
  if (IS("crash") && first == 2) raise(SIGSEGV);
  if (IS("mended") && first == 2) puts("survived");
  if (IS("hang") && first == 2) MPI_Recv(&result, 1, MPI_INT, 1, 99, WORLD, MPI_STATUS_IGNORE);
  if (IS("follow")) first = follower(first);
  if (IS("more")) MPI_Bcast(&first, 1, MPI_INT, 1, WORLD); /* one more */
  if (IS("seed")) first = (int)nanoseconds(), MPI_Bcast(&first, 1, MPI_INT, 0, WORLD); /* seeded */
  if (IS("lines") && rank == 0) printf("got %d\ngot %d\n", first, 3 - first);
  if (IS("who")) MPI_Bcast(&first, 1, MPI_INT, 0, WORLD), first == rank && puts("I won");
  if (IS("file") && rank == 0) fprintf(fopen("result", "w"), "%.17g\n", 1 + first * 1e-14);
  if (IS("rare") && first == 1) fputs("converged\n", fopen("result", "w"));
  if (IS("lines") || IS("who") || IS("file")) first = 0;
  if (rank == 0) printf("first %d after %ld ns\n", first, IS("timed") ? nanoseconds() : 0);
  return MPI_Finalize();
}
