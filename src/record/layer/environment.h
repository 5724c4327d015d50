/* Keeps the recorder in the environment of every program that is started, whatever a script or a
 * launcher does to it. Nothing here allocates, since it may run after vfork. */
#define PRELOAD "LD_PRELOAD"

static const char *const kept_names[] = {SETTINGS, FORK_AGENT, EXEC_AGENT};
enum { KEPT = sizeof kept_names / sizeof *kept_names };

struct settings settings;
/* Whole entries of the environment, as the process found them. */
static char *kept_entries[KEPT];

/* Returns NULL if the entry is that of another variable. */
static char *value_of(char *entry, const char *name) {
  size_t length = strlen(name);
  return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

static char *entry_of(char *const *environment, const char *name) {
  for (; environment && *environment; environment++) {
    if (value_of(*environment, name)) return *environment;
  }
  return NULL;
}

static char *decode_hexadecimal(char *text) {
  size_t length = 0;
  while (sscanf(text + 2 * length, "%2hhx", (unsigned char *)text + length) == 1) length++;
  text[length] = 0;
  return text;
}

/* SETTINGS holds GATE:EXTRAS:SEED:RATE:EVENTS:FOLDER. Without it, nothing is recorded or kept. */
static __attribute__((constructor)) void read_settings(void) {
  const char *text = getenv(SETTINGS);
  char *rest = text && !settings.folder ? strdup(text) : NULL;
  char *gate = strsep(&rest, ":"), *extras = strsep(&rest, ":"), *seed = strsep(&rest, ":");
  char *rate = strsep(&rest, ":"), *events = strsep(&rest, ":");
  if (!rest) return free(gate);
  settings.gate = gate;
  settings.has_stacks = strstr(extras, "stacks") != NULL;
  settings.has_contents = strstr(extras, "contents") != NULL;
  settings.shakes = *seed != 0;
  settings.seed = strtoull(seed, NULL, 10);
  settings.rate = atoi(rate);
  settings.events = events;
  settings.folder = decode_hexadecimal(rest);
  for (int i = 0; i < KEPT; i++) {
    const char *entry = entry_of(environ, kept_names[i]);
    kept_entries[i] = entry ? strdup(entry) : NULL;
  }
}

static size_t count_words(char *const *words) {
  size_t count = 0;
  while (words && words[count]) count++;
  return count;
}

/* Copies a list of libraries, with the gate as its last or without it. Returns where the next text can go. */
static char *list_libraries(char *out, const char *libraries, int with_gate) {
  const char *old = strstr(libraries, settings.gate);
  char *end = stpcpy(out, libraries);
  if (old && !with_gate) {
    size_t start = (size_t)(old - libraries);
    end = stpcpy(out + start - (start > 0), old + strlen(settings.gate));
  } else if (!old && with_gate) {
    end = stpcpy(stpcpy(end, *libraries ? ":" : ""), settings.gate);
  }
  return end + 1;
}

static int is_flag_for_variable(const char *word) {
  const char *flag = word + strspn(word, "-");
  return flag != word && (strcmp(flag, "genv") == 0 || strcmp(flag, "env") == 0);
}

/* MPICH's launcher sets `-genv LD_PRELOAD X` and `-env LD_PRELOAD=X` on nodes where we do not run. */
static int sets_preload(char *const *arguments, size_t at) {
  int is_joined = at >= 2 && value_of(arguments[at], PRELOAD) && is_flag_for_variable(arguments[at - 1]);
  int is_apart = at >= 3 && strcmp(arguments[at - 1], PRELOAD) == 0 && is_flag_for_variable(arguments[at - 2]);
  return (is_joined || is_apart) && (strstr(arguments[0], "mpiexec") || strstr(arguments[0], "mpirun"));
}

/* Other settings are those of another `record`, or the empty ones of a user who opts out. */
static int is_to_be_recorded(char *const *environment) {
  const char *asked = entry_of(environment, SETTINGS);
  return !asked || strcmp(asked, kept_entries[0]) == 0;
}

typedef int starter(void *details, char *const *arguments, char *const *environment);

/* Calls `start` with the recorder in the arguments and the environment. */
static int start_recorded(starter *start, void *details, char *const *arguments, char *const *environment) {
  if (!kept_entries[0]) return start(details, arguments, environment);
  int is_recorded = is_to_be_recorded(environment);
  char *preload = entry_of(environment, PRELOAD);
  size_t words = count_words(arguments), variables = count_words(environment), count = 0;
  size_t added = strlen(settings.gate) + sizeof ":", room = (preload ? strlen(preload) : sizeof PRELOAD) + added;
  for (size_t i = 0; i < words; i++) room += sets_preload(arguments, i) ? strlen(arguments[i]) + added : 0;
  char text[room], *next = text, *new_arguments[words + 1], *new_environment[variables + KEPT + 2];

  for (size_t i = 0; i < words; i++) {
    new_arguments[i] = arguments[i];
    if (sets_preload(arguments, i)) next = list_libraries(new_arguments[i] = next, arguments[i], is_recorded);
  }
  new_arguments[words] = NULL;

  for (size_t i = 0; i < variables; i++) {
    if (!value_of(environment[i], PRELOAD)) new_environment[count++] = environment[i];
  }
  for (int i = 0; i < KEPT && is_recorded; i++) {
    if (kept_entries[i] && !entry_of(environment, kept_names[i])) new_environment[count++] = kept_entries[i];
  }
  new_environment[count++] = next;
  list_libraries(stpcpy(next, PRELOAD "="), preload ? value_of(preload, PRELOAD) : "", is_recorded);
  new_environment[count] = NULL;
  return start(details, new_arguments, new_environment);
}
