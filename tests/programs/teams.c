// Ranks whose threads share work in a planted way. Work is measured by each thread's own CPU clock.
// usage: teams even|slow|serial|turns|logger|pthreads|alone [MILLISECONDS OF ONE UNIT OF WORK]
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
enum { STEPS = 4, SLOW_UNITS = 5, WORKERS = 4 };
static double unit = 0.02;
static volatile int is_done;

static double cpu_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

#define WORK(units)                                                   \
  for (double end = cpu_time() + (units) * unit; cpu_time() < end;) \
    for (volatile int turn = 0; turn < 100000; turn++)

APART static void relax(void) { WORK(1); }
APART static void refine(void) { WORK(SLOW_UNITS - 1); }
APART static void assemble(void) { WORK(SLOW_UNITS - 1); }

APART static void sweep(int slow_thread) {
#pragma omp parallel
  {
    relax();
    if (omp_get_thread_num() == slow_thread) refine();
  }
}

static void *keep_log(void *nothing) {
  while (!is_done) usleep(5000);
  return nothing;
}

static void *work(void *is_slow) {
  relax();
  if (is_slow) refine();
  return NULL;
}

static void sweep_with_new_threads(void) {
  pthread_t workers[WORKERS];
  for (int own = 0; own < WORKERS; own++) pthread_create(&workers[own], NULL, work, own == 0 ? workers : NULL);
  for (int own = 0; own < WORKERS; own++) pthread_join(workers[own], NULL);
}

int main(int count, char **words) {
  int level;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &level);
  const char *mode = words[1];
  if (count > 2) unit = atof(words[2]) / 1000;
  pthread_t logger;
  if (!strcmp(mode, "logger")) pthread_create(&logger, NULL, keep_log, NULL);
  for (int step = 0; step < STEPS; step++) {
    if (!strcmp(mode, "even")) sweep(-1);
    if (!strcmp(mode, "slow")) sweep(omp_get_max_threads() - 1);
    if (!strcmp(mode, "turns")) sweep(step % omp_get_max_threads());
    if (!strcmp(mode, "serial")) assemble(), sweep(-1);
    if (!strcmp(mode, "pthreads")) sweep_with_new_threads();
    if (!strcmp(mode, "logger") || !strcmp(mode, "alone")) assemble();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  is_done = 1;
  if (!strcmp(mode, "logger")) pthread_join(logger, NULL);
  MPI_Finalize();
}
