/* The C library's ways to start a program, each with the recorder kept in its environment. */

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

/* The C library starts the shell for these two by itself, so the shell is told to bring the gate back. */
#define RESTORE_GATE "export " PRELOAD "=\"$" PRELOAD ":%s\"; %s"

/* Returns the length of the command with that in front, and 0 if it needs none. */
static size_t restore_gate(char *out, size_t room, const char *command) {
  const char *preload = getenv(PRELOAD);
  int is_lost = kept_entries[0] && is_to_be_recorded(environ) && !(preload && strstr(preload, settings.gate));
  return command && is_lost ? (size_t)snprintf(out, room, RESTORE_GATE, settings.gate, command) : 0;
}

int system(const char *command) {
  char text[restore_gate(NULL, 0, command) + 1];
  return ORIGINAL(system)(restore_gate(text, sizeof text, command) ? text : command);
}

FILE *popen(const char *command, const char *mode) {
  char text[restore_gate(NULL, 0, command) + 1];
  return ORIGINAL(popen)(restore_gate(text, sizeof text, command) ? text : command, mode);
}
