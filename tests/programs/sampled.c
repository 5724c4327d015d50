/* usage: sampled CASE. Spends known times in known functions. */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "burn.h"

#define BARRIER() (MPI_Barrier(MPI_COMM_WORLD), sink = 0)

enum { PAGES = 30000, MEGABYTES = 3 };

KEPT void leaf(double seconds) { BURN(seconds); }

KEPT void heavy(void) { leaf(0.3), sink = 1; }

/* Only the frame pointer leads out of it. */
KEPT void with_alloca(int size) {
  volatile char *room = alloca(size);
  room[0] = 1;
  leaf(0.1);
  usleep(100000);
  room[1] = 1;
}

KEPT void nap(void) { usleep(200000), sink = 2; }

KEPT void touch_pages(void) {
  size_t page = sysconf(_SC_PAGESIZE);
  char *pages = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, PAGES * page, MADV_NOHUGEPAGE);
  for (size_t i = 0; i < PAGES; i++) pages[i * page] = 1;
  munmap(pages, PAGES * page), sink = 3;
}

static char megabyte[1 << 20];

KEPT void save(void) {
  int file = open("saved", O_WRONLY | O_CREAT, 0600);
  for (int i = 0; i < MEGABYTES; i++) sink = write(file, megabyte, sizeof megabyte);
  close(file), sink = 4;
}

/* Nearly all its time is the kernel's. */
KEPT void read_zeros(void) {
  int file = open("/dev/zero", O_RDONLY);
  for (double until = cpu_seconds() + 0.2; cpu_seconds() < until;) sink = read(file, megabyte, sizeof megabyte);
  close(file), sink = 5;
}

KEPT void use_plugin(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  ((void (*)(double))dlsym(library, "run"))(0.15);
  dlclose(library), sink = 6;
}

static void one_thread(void) {
  heavy(), BARRIER();
  with_alloca(100 + (int)sink), BARRIER();
  nap(), BARRIER();
  touch_pages(), BARRIER();
  save(), BARRIER();
  read_zeros(), BARRIER();
  use_plugin("./first.so"), use_plugin("./second.so"), BARRIER();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t start;

KEPT void *born_early(void *unused) {
  pthread_barrier_wait(&start);
  return leaf(0.2), sink = 7, unused;
}

KEPT void *never_needed(void *unused) { return pause(), sink = 8, unused; }

KEPT void *blocks_signals(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  return leaf(0.2), sink = 9, unused;
}

KEPT void *wants_lock(void *unused) { return pthread_mutex_lock(&lock), sink = 10, unused; }

KEPT void *short_lived(void *unused) { return leaf(0.002), sink = 11, unused; }

KEPT void *short_sleeper(void *unused) { return usleep(3000), sink = 14, unused; }

static void run_thread(void *(*routine)(void *)) {
  pthread_t thread;
  pthread_create(&thread, NULL, routine, NULL);
  pthread_join(thread, NULL);
}

static void threads(pthread_t early) {
  pthread_barrier_wait(&start);
  pthread_join(early, NULL);
  run_thread(blocks_signals);
  pthread_t waiter;
  pthread_mutex_lock(&lock);
  pthread_create(&waiter, NULL, wants_lock, NULL);
  nap();
  pthread_mutex_unlock(&lock);
  pthread_join(waiter, NULL);
  for (int i = 0; i < 100; i++) run_thread(short_lived);
  for (int i = 0; i < 200; i++) run_thread(short_sleeper);
}

KEPT void uneven_loop(void) {
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 2; i++) BURN(i ? 0.4 : 0.05);
  sink = 12;
}

KEPT void exchange(void) {
  BARRIER();
  BARRIER();
}

KEPT void solve(void) {
  for (int step = 0; step < 40; step++) exchange(), leaf(0.004);
  sink = 13;
}

KEPT void phases(void) {
  for (int step = 0; step < 2; step++) {
    MPI_Pcontrol(2), BARRIER();
    MPI_Pcontrol(1, "outer"), MPI_Pcontrol(1, "inner"), BARRIER();
    MPI_Pcontrol(-1, "inner"), MPI_Pcontrol(-1, "outer");
    MPI_Pcontrol(1, (char *)8), BARRIER();
    MPI_Pcontrol(0), BARRIER();
  }
}

KEPT void call_from_plugin(void) {
  ((void (*)(void (*)(void)))dlsym(dlopen("./framed.so", RTLD_NOW), "call_back"))(exchange);
}

/* Each call is a new stack, so the file of samples grows fast. */
KEPT void wander(int depth) {
  if (depth == 0) return leaf(0.0002);
  if (rand() % 2) wander(depth - 1), sink = 15; else wander(depth - 1), sink = 16;
}

KEPT void fill_disk(void) {
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 17, 1 << 17});
  heavy();
  for (int i = 0; i < 3000; i++) wander(100);
  BARRIER();
}

int main(int count, char **words) {
  int provided, has_threads = strcmp(words[1], "threads") == 0;
  pthread_t early = 0, unused;
  pthread_barrier_init(&start, NULL, 2);
  if (has_threads) pthread_create(&early, NULL, born_early, NULL), pthread_create(&unused, NULL, never_needed, NULL);
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
  if (has_threads) threads(early);
  if (strcmp(words[1], "one") == 0) one_thread();
  if (strcmp(words[1], "openmp") == 0) uneven_loop();
  if (strcmp(words[1], "loop") == 0) solve();
  if (strcmp(words[1], "phases") == 0) phases();
  if (strcmp(words[1], "plugin") == 0) call_from_plugin();
  if (strcmp(words[1], "full") == 0) fill_disk();
  if (strcmp(words[1], "killed") == 0) MPI_Pcontrol(1, "last"), BARRIER(), heavy(), usleep(100000), raise(SIGKILL);
  return MPI_Finalize();
}
