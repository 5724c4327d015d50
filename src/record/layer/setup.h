/* What identifies a run. */
#include <mpi.h>
#include <sched.h>

static void write_setup(struct stream *stream, int key, const char *text) {
  begin_record(stream);
  put_number(stream, key);
  put_text(stream, text);
  end_record(stream, TAG_SETUP);
}

static void write_command(struct stream *stream) {
  enum { MOST_WORDS = 256 };
  FILE *words = fopen("/proc/self/cmdline", "re");
  char *word = NULL;
  size_t room = 0;
  for (int i = 0; words && i < MOST_WORDS && getdelim(&word, &room, 0, words) > 0; i++) {
    write_setup(stream, SETUP_WORD, word);
  }
  free(word);
  if (words) fclose(words);
}

static void write_library(struct stream *stream) {
  char *version = calloc(MPI_MAX_LIBRARY_VERSION_STRING, 1);
  if (version && PMPI_Get_library_version(version, &(int){0}) == MPI_SUCCESS) write_setup(stream, SETUP_LIBRARY, version);
  free(version);
}

/* Such as `0-3,8`, or empty if it is unknown. The caller frees it. */
static char *cores_of(pid_t thread) {
  enum { MOST_CORES = 8192 };
  cpu_set_t *set = CPU_ALLOC(MOST_CORES);
  size_t size = CPU_ALLOC_SIZE(MOST_CORES), length = 0;
  char *text = NULL;
  FILE *out = open_memstream(&text, &length);
  int is_known = out && set && sched_getaffinity(thread, size, set) == 0;
  for (int first = 0, left = is_known ? CPU_COUNT_S(size, set) : 0; left > 0; first++) {
    if (!CPU_ISSET_S(first, size, set)) continue;
    int last = first;
    while (CPU_ISSET_S(last + 1, size, set)) last++;
    left -= last + 1 - first;
    fprintf(out, last > first ? "%d-%d" : "%d", first, last);
    if (left) fputc(',', out);
    first = last;
  }
  if (out) fclose(out);
  CPU_FREE(set);
  return text;
}

static void write_cores(struct stream *stream) {
  char *cores = cores_of(0);
  if (cores) write_setup(stream, SETUP_CORES, cores);
  free(cores);
}
