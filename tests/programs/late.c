/* Preloaded, it sets the wall clock of the node named node-2 back by five minutes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
  /* Looked up once, since a signal handler may call this. */
  static int (*real)(clockid_t, struct timespec *);
  if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
  int result = real(clock, time);
  struct utsname node;
  if (clock == CLOCK_REALTIME && uname(&node) == 0 && strcmp(node.nodename, "node-2") == 0) time->tv_sec -= 300;
  return result;
}
