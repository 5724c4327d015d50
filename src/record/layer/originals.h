/* The C library's own versions of the functions that the gate stands in for. */
#include <dlfcn.h>
#include <spawn.h>

static void *next_function(void **known, const char *name) {
  void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (!function && !(function = dlsym(RTLD_NEXT, name))) die("no library has a function", name);
  __atomic_store_n(known, function, __ATOMIC_RELEASE);
  return function;
}

static struct {
  void *execve, *execvpe, *posix_spawn, *posix_spawnp, *system, *popen;
  void *pthread_create, *dlclose, *sigaction, *signal, *__sysv_signal, *sigprocmask, *pthread_sigmask;
} originals;

#define ORIGINAL(name) ((__typeof__(name) *)next_function(&originals.name, #name))

/* After a fork or in a signal's handler, looking a function up could deadlock. */
static __attribute__((constructor)) void find_originals(void) {
  (void)ORIGINAL(execve), (void)ORIGINAL(execvpe), (void)ORIGINAL(posix_spawn), (void)ORIGINAL(posix_spawnp);
  (void)ORIGINAL(sigaction), (void)ORIGINAL(signal), (void)ORIGINAL(__sysv_signal);
  (void)ORIGINAL(sigprocmask), (void)ORIGINAL(pthread_sigmask);
}
