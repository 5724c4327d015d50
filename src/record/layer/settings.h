/* What `record` has asked for. The gate reads it, and the layer finds it there. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct settings {
  char *gate;
  /* NULL if nothing is to be recorded. */
  char *folder;
  int has_stacks, has_contents, shakes;
  /* Samples in a second, or 0 for none. */
  int rate;
  /* NAME,TYPE,CONFIG,WHETHER_IN_KERNEL of each event to count, joined by commas. */
  char *events;
  unsigned long long seed;
};

extern struct settings settings __asm__("ranklens_settings");

/* Ends a process that cannot be recorded. `record` gives the cause last, where a launcher's words do not bury it. */
static inline void die(const char *message, const char *detail) {
  char cause[PATH_MAX], link[PATH_MAX];
  snprintf(cause, sizeof cause, "%s: %s", message, detail);
  snprintf(link, sizeof link, "%s/" EXCUSE, settings.folder ? settings.folder : "");
  if (!settings.folder || symlink(cause, link) != 0) fprintf(stderr, "ranklens: %s\n", cause);
  _exit(1);
}
