/* What `record` has asked for. The gate reads it, and the layer finds it there. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct settings {
  char *gate;
  /* NULL if nothing is to be recorded. */
  char *folder;
  int has_stacks, shakes;
  unsigned long long seed;
};

extern struct settings settings __asm__("ranklens_settings");

static inline void die(const char *message, const char *detail) {
  fprintf(stderr, "ranklens: %s: %s\n", message, detail);
  _exit(1);
}
