/* Usage: spins [MILLISECONDS]
 * Rank 0 polls in several ways for messages that rank 1 sends late. For each way it prints how many polls failed. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { WAYS = 9, REQUESTS = 100 };

static int failures;

static void post(int tag, MPI_Request *request) { MPI_Irecv(NULL, 0, MPI_INT, 1, tag, MPI_COMM_WORLD, request); }

/* As in a binding for another language, all polls return to one address, with frames in one place. */
static __attribute__((noinline)) int test(MPI_Request *request) {
  int is_done;
  MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
  failures += !is_done;
  return is_done;
}

static void at_one_site(MPI_Request *request) {
  while (!test(request)) continue;
}

static void at_two_sites(MPI_Request *request) {
  for (;;) {
    if (test(request)) return; /* first site */
    if (test(request)) return; /* second site */
  }
}

static void among_null_requests(MPI_Request *request) {
  MPI_Request all[REQUESTS];
  for (int i = 0; i < REQUESTS; i++) all[i] = i ? MPI_REQUEST_NULL : *request;
  for (int i = 0; all[0] != MPI_REQUEST_NULL; i = (i + 1) % REQUESTS) test(&all[i]);
}

static void for_some(MPI_Request *request) {
  MPI_Status status;
  for (int done = 0, index; !done; failures += !done) MPI_Testsome(1, request, &done, &index, &status);
}

static void between_sleeps(MPI_Request *request) {
  while (!test(request)) usleep(2000);
}

static void between_short_sleeps(MPI_Request *request) {
  while (!test(request)) usleep(50);
}

static void between_work(MPI_Request *request) {
  while (!test(request)) {
    for (double end = MPI_Wtime() + 0.002; MPI_Wtime() < end;) continue;
  }
}

static void between_long_sleeps(MPI_Request *request) {
  while (!test(request)) usleep(30000);
}

/* It uses the processor for over half of the longest gap that can be a nap, also on a busy machine. */
static void between_work_and_sleeps(MPI_Request *request) {
  while (!test(request)) {
    for (clock_t end = clock() + CLOCKS_PER_SEC * 11 / 1000; clock() < end;) continue;
    usleep(50);
  }
}

int main(int argc, char **argv) {
  void (*const ways[WAYS])(MPI_Request *) = {
      at_one_site,          at_two_sites, among_null_requests, for_some,               between_sleeps,
      between_short_sleeps, between_work, between_long_sleeps, between_work_and_sleeps};
  int rank, delay = argc > 1 ? atoi(argv[1]) : 100;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int way = 0; way < WAYS; way++) {
    MPI_Request request;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
      failures = 0;
      post(way, &request);
      ways[way](&request);
      printf("%d\n", failures);
    } else if (rank == 1) {
      usleep(1000 * (useconds_t)delay);
      MPI_Send(NULL, 0, MPI_INT, 0, way, MPI_COMM_WORLD);
    }
  }
  return MPI_Finalize();
}
