/* Steps of a millisecond, some of which are slow as the arguments say.
 *
 * usage: slow_steps STEPS [STEP:RANK:KIND:FUNCTION:MILLISECONDS]...
 *
 * A step that is named twice has both delays. Each delay prints its step, and its middle in seconds since 1970. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, PAGE = 4096, BLOCKS = 16, RIVALS = 8 };

struct delay {
  int step, rank;
  char kind[16], function[16];
  double seconds, middle;
};

static volatile double sink, rivals_until;
static char block[MEGABYTE];

static double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Macros, since a function would be named in place of its caller even if it were inlined. */
#define FOR_SECONDS(clock, seconds) for (double end = seconds_on(clock) + (seconds); seconds_on(clock) < end;)
#define SPIN(seconds) \
  FOR_SECONDS(CLOCK_THREAD_CPUTIME_ID, seconds) for (int turn = 0; turn < 20000; turn++) sink = sink * 0.5 + 1

/* Every step calls it, and so do the delays of the kind "shared". */
__attribute__((noipa)) static void relax(double seconds) { SPIN(seconds); }

static void *compete(void *unused) {
  while (seconds_on(CLOCK_MONOTONIC) < rivals_until) continue;
  return unused;
}

/* They inherit the one core of this rank. */
static void start_rivals(double seconds) {
  rivals_until = seconds_on(CLOCK_MONOTONIC) + seconds;
  for (int count = 0; count < RIVALS; count++) {
    pthread_t rival;
    if (pthread_create(&rival, NULL, compete, NULL) || pthread_detach(rival)) abort();
  }
}

#define DELAYER(name)                                                                                        \
  __attribute__((noipa)) static void name(const char *kind, double seconds) {                                \
    if (!strcmp(kind, "work")) {                                                                             \
      SPIN(seconds);                                                                                         \
    } else if (!strcmp(kind, "shared")) {                                                                    \
      relax(seconds);                                                                                        \
    } else if (!strcmp(kind, "faults")) {                                                                    \
      FOR_SECONDS(CLOCK_THREAD_CPUTIME_ID, seconds) {                                                        \
        volatile char *memory = mmap(NULL, MEGABYTE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);        \
        for (int at = 0; at < MEGABYTE; at += PAGE) memory[at] = 1;                                          \
        munmap((void *)memory, MEGABYTE);                                                                    \
      }                                                                                                      \
    } else if (!strcmp(kind, "sleep")) {                                                                     \
      usleep((useconds_t)(seconds * 1e6));                                                                   \
    } else if (!strcmp(kind, "rivals")) {                                                                    \
      start_rivals(seconds);                                                                                 \
      while (seconds_on(CLOCK_MONOTONIC) < rivals_until) sched_yield();                                      \
    } else {                                                                                                 \
      int file = open(#name, O_CREAT | O_WRONLY, 0600), written = 0;                                         \
      FOR_SECONDS(CLOCK_MONOTONIC, seconds) {                                                                \
        if (pwrite(file, block, MEGABYTE, written++ % BLOCKS * MEGABYTE) < 0) abort();                       \
        if (!strcmp(kind, "sync")) fsync(file);                                                              \
      }                                                                                                      \
      close(file);                                                                                           \
    }                                                                                                        \
    sink = 0;                                                                                                \
  }

DELAYER(adapt)
DELAYER(balance)
DELAYER(collect)

/* To one of the cores that it may use, so that rivals can take it. */
static void bind_rank(int rank) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  int chosen = rank % CPU_COUNT(&cores);
  for (int core = 0, seen = 0; core < CPU_SETSIZE; core++) {
    if (CPU_ISSET(core, &cores) && seen++ != chosen) CPU_CLR(core, &cores);
  }
  sched_setaffinity(0, sizeof cores, &cores);
}

int main(int argc, char **argv) {
  int rank, count = argc - 2;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  bind_rank(rank);
  memset(block, 1, sizeof block);
  struct delay *delays = calloc((size_t)count + 1, sizeof *delays);
  for (struct delay *own = delays; own < delays + count; own++) {
    const char *text = argv[2 + (own - delays)], *form = "%d:%d:%15[a-z]:%15[a-z]:%lf";
    if (sscanf(text, form, &own->step, &own->rank, own->kind, own->function, &own->seconds) != 5) abort();
    own->seconds /= 1e3;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int step = 0; step < atoi(argv[1]); step++) {
    double residual = 1;
    relax(1e-3);
    for (struct delay *own = delays; own < delays + count; own++) {
      if (own->step != step || own->rank != rank) continue;
      double start = seconds_on(CLOCK_REALTIME);
      if (!strcmp(own->function, "adapt")) adapt(own->kind, own->seconds);
      if (!strcmp(own->function, "balance")) balance(own->kind, own->seconds);
      if (!strcmp(own->function, "collect")) collect(own->kind, own->seconds);
      own->middle = (start + seconds_on(CLOCK_REALTIME)) / 2;
    }
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  for (struct delay *own = delays; own < delays + count; own++) {
    MPI_Bcast(&own->middle, 1, MPI_DOUBLE, own->rank, MPI_COMM_WORLD);
    if (rank == 0) printf("%d %.6f\n", own->step, own->middle);
  }
  MPI_Finalize();
}
