/* The C library's ways to start a program, each with the recorder kept in its environment. */
#include <dlfcn.h>
#include <spawn.h>

static void *next_function(void **known, const char *name) {
  void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (!function && !(function = dlsym(RTLD_NEXT, name))) die("no library has a function", name);
  __atomic_store_n(known, function, __ATOMIC_RELEASE);
  return function;
}

static struct {
  void *execve, *execvpe, *posix_spawn, *posix_spawnp;
} originals;

#define ORIGINAL(name) ((__typeof__(name) *)next_function(&originals.name, #name))

/* After a fork, looking a function up could deadlock. */
static __attribute__((constructor)) void find_originals(void) {
  (void)ORIGINAL(execve), (void)ORIGINAL(execvpe), (void)ORIGINAL(posix_spawn), (void)ORIGINAL(posix_spawnp);
}

struct execution {
  __typeof__(execve) *original;
  const char *program;
};

static int execute(void *details, char *const *arguments, char *const *environment) {
  struct execution *execution = details;
  return execution->original(execution->program, arguments, environment);
}

int execve(const char *program, char *const arguments[], char *const environment[]) {
  return start_recorded(execute, &(struct execution){ORIGINAL(execve), program}, arguments, environment);
}

int execvpe(const char *program, char *const arguments[], char *const environment[]) {
  return start_recorded(execute, &(struct execution){ORIGINAL(execvpe), program}, arguments, environment);
}

int execv(const char *program, char *const arguments[]) { return execve(program, arguments, environ); }

int execvp(const char *program, char *const arguments[]) { return execvpe(program, arguments, environ); }

struct spawning {
  __typeof__(posix_spawn) *original;
  pid_t *child;
  const char *program;
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *attributes;
};

static int spawn(void *details, char *const *arguments, char *const *environment) {
  struct spawning *own = details;
  return own->original(own->child, own->program, own->actions, own->attributes, arguments, environment);
}

int posix_spawn(pid_t *child, const char *program, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) {
  struct spawning spawning = {ORIGINAL(posix_spawn), child, program, actions, attributes};
  return start_recorded(spawn, &spawning, arguments, environment);
}

int posix_spawnp(pid_t *child, const char *program, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) {
  struct spawning spawning = {ORIGINAL(posix_spawnp), child, program, actions, attributes};
  return start_recorded(spawn, &spawning, arguments, environment);
}
