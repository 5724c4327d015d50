/* Starts a program with the recorder. `record` starts its command through it, and Open MPI every
 * rank, on any node and after it has set the variables that the user asked for. */

static void execute_in(const char *folders, char *const *arguments, char *const *environment) {
  while (*folders && !strchr(*arguments, '/')) {
    char path[PATH_MAX];
    int length = (int)strcspn(folders, ":");
    snprintf(path, sizeof path, "%.*s/%s", length, folders, *arguments);
    execve(path, arguments, environment);
    folders += length + (folders[length] == ':');
  }
}

/* Open MPI 4 leaves the search to its agent: in the folders of `--path`, of PATH, and the current one. */
static int execute(void *details, char *const *arguments, char *const *environment) {
  (void)details;
  execute_in(variable_or("OMPI_exec_path", ""), arguments, environment);
  execvpe(*arguments, arguments, environment);
  int error = errno;
  execute_in(".", arguments, environment);
  fprintf(stderr, "ranklens: %s: %s\n", *arguments, strerror(error));
  /* As a shell does. */
  return error == ENOENT ? 127 : 126;
}

/* Takes the settings and the command. Without them, prints the name of the launch. */
int main(int count, char **arguments) {
  if (count > 2) {
    setenv(SETTINGS, arguments[1], 0);
    read_settings();
    return start_recorded(execute, NULL, arguments + 2, environ);
  }
  char name[LONGEST_LAUNCH];
  name_launch(name);
  return puts(name) == EOF;
}
