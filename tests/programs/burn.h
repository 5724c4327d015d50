/* Work that is measured by the thread's own clock, so that a loaded machine does not change it. */
#include <time.h>

#define KEPT __attribute__((noinline))

static volatile double sink;

static inline double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

#define BURN(seconds) \
  for (double until = cpu_seconds() + (seconds); cpu_seconds() < until;) \
    for (int turn = 0; turn < 20000; turn++) sink = sink * 0.5 + 1
