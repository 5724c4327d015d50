/* Preloaded, it gives each rank of Open MPI a clock that is off by 50 ms and 2% for each rank before it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
  static long long first;
  /* Looked up once, since a signal handler may call this. */
  static int (*real)(clockid_t, struct timespec *);
  if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
  int result = real(clock, time);
  const char *rank = getenv("OMPI_COMM_WORLD_RANK");
  if (rank && clock == CLOCK_MONOTONIC) {
    long long now = time->tv_sec * 1000000000LL + time->tv_nsec;
    first = first ? first : now;
    now += atoi(rank) * (50000000 + (now - first) / 50);
    *time = (struct timespec){now / 1000000000, now % 1000000000};
  }
  return result;
}
