/* Gives each job a folder and an identity of its own. The first rank to come makes a symbolic link
 * that holds both the name of the launch and a random number, and the others find it. */
#include <inttypes.h>
#include <sys/random.h>

struct job {
  char folder[PATH_MAX];
  uint64_t identity;
  int rank, ranks;
};

/* Returns 0 if the link is this launch's, EEXIST if it is another's, or else an errno. */
static int claim(const char *link, const char *launch, uint64_t *identity) {
  enum { DIGITS = 16 };
  char ours[PATH_MAX], found[PATH_MAX] = {0};
  uint64_t random = clock_time(CLOCK_REALTIME);
  if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0) random ^= (uint64_t)getpid() << 40;
  snprintf(ours, sizeof ours, "%0*" PRIx64 " %s", DIGITS, random, launch);
  if (symlink(ours, link) != 0 && errno != EEXIST) return errno;
  if (readlink(link, found, sizeof found - 1) < 0) return errno;
  *identity = strtoull(found, NULL, 16);
  return strcmp(found + DIGITS, ours + DIGITS) == 0 ? 0 : EEXIST;
}

/* Returns 0, or an errno: EEXIST if the file is there. */
static int open_in_job(struct stream *stream, const struct job *job, int thread) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/rank-%d.%d.events", job->folder, job->rank, thread);
  struct header header = {.rank = job->rank, .ranks = job->ranks, .thread = thread, .job = job->identity};
  return stream_open(stream, path, header);
}

/* Takes the first place that is this launch's or nobody's, and in which this rank has no file yet.
 * Opens the stream of the first thread there. Returns 0, or an errno. */
static int join_job(struct job *job, int is_spawned, struct stream *stream) {
  char launch[LONGEST_LAUNCH + 32], link[PATH_MAX];
  name_launch(launch);
  sprintf(launch + strlen(launch), " of %d", job->ranks);
  const char *series = is_spawned ? SPAWNED_PREFIX : RUN_PREFIX;
  int error = EEXIST;
  for (int number = 1; error == EEXIST; number++) {
    snprintf(link, sizeof link, "%s/" CLAIMS "/%s%d", settings.folder, series, number);
    if ((error = claim(link, launch, &job->identity))) continue;
    if (number == 1 && !is_spawned) {
      snprintf(job->folder, sizeof job->folder, "%s", settings.folder);
    } else {
      snprintf(job->folder, sizeof job->folder, "%s/%s%d", settings.folder, series, number);
      mkdir(job->folder, 0777);
    }
    error = open_in_job(stream, job, 0);
  }
  return error;
}
