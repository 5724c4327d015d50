/* What a replay is to do. `record/script.rs` writes a file for each rank, and tells what is in it. */

struct step {
  /* How many polls fail before it, and the milliseconds that the recording took to get here from the step before. */
  int64_t failures, gap;
  /* That of its call among all of the rank. */
  int64_t number;
  int64_t digest, outcome_count;
  const uint8_t *outcomes;
};

/* The steps of one thread, or of one site. */
struct lane {
  uint64_t key;
  const uint8_t *at, *end;
  int has_step;
  struct step step;
  /* Polls that the recording does not have. */
  int64_t extra_polls;
  uint64_t extra_since;
};

static struct {
  int is_loaded, is_strict, is_cut, lane_count;
  /* Only one thread is in MPI at a time, and which one that is may be left to chance. */
  int threads_take_turns;
  int64_t patience;
  struct lane *lanes;
  pthread_mutex_t lock;
} script = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t next_number(const uint8_t **at) {
  uint64_t bits = take_unsigned(at);
  return (int64_t)(bits >> 1) ^ -(int64_t)(bits & 1);
}

static void advance(struct lane *lane) {
  struct step *step = &lane->step;
  lane->extra_polls = 0;
  if (!(lane->has_step = lane->at < lane->end)) return;
  step->failures = next_number(&lane->at);
  step->gap = next_number(&lane->at);
  step->number += next_number(&lane->at);
  step->digest = next_number(&lane->at);
  step->outcome_count = next_number(&lane->at);
  step->outcomes = lane->at;
  for (int64_t i = 0; i < step->outcome_count; i++) next_number(&lane->at);
}

/* Whether a shell or the like stands between the launcher and this process. It may do anything with the output. */
static int is_wrapped(void) {
  char path[64], *entry = NULL;
  size_t room = 0;
  int has_rank = 0;
  snprintf(path, sizeof path, "/proc/%d/environ", (int)getppid());
  FILE *file = fopen(path, "re");
  while (file && !has_rank && getdelim(&entry, &room, 0, file) > 0) {
    has_rank = strstr(entry, "PMI_RANK=") == entry || strstr(entry, "PMIX_RANK=") == entry;
  }
  if (file) fclose(file);
  free(entry);
  return has_rank;
}

/* Lines of different ranks may come in any order, but those of one may not. A launcher does not tell them apart. */
static void keep_output_apart(const struct job *job) {
  char path[PATH_MAX + 64];
  struct stat output;
  if (fstat(STDOUT_FILENO, &output) != 0 || S_ISREG(output.st_mode) || is_wrapped()) return;
  snprintf(path, sizeof path, "%s/rank-%d" OUTPUT_SUFFIX, job->folder, job->rank);
  int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file >= 0) dup2(file, STDOUT_FILENO);
  close_if_open(file);
}

/* NULL if there is none. */
static const uint8_t *map_script(int rank) {
  char path[PATH_MAX + 64];
  struct stat status;
  snprintf(path, sizeof path, "%s/" CLAIMS "/" SCRIPTS "/%d", settings.folder, rank);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return NULL;
  void *bytes = fstat(file, &status) == 0 ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  if (bytes == MAP_FAILED) die("the script of the replay cannot be read", strerror(errno));
  close(file);
  return bytes;
}

/* Only the first job of a command has one. */
static void load_script(const struct job *job) {
  int is_first = strcmp(job->folder, settings.folder) == 0;
  const uint8_t *at = is_first ? map_script(job->rank) : NULL;
  if (!at && !(is_first && (at = map_script(FOR_ANY_RANK)))) return;
  int64_t ranks = next_number(&at);
  if (ranks && ranks != job->ranks) {
    char sizes[64];
    snprintf(sizes, sizeof sizes, "%d in place of %d", job->ranks, (int)ranks);
    die("the job has another number of ranks than the recording", sizes);
  }
  script.is_strict = (int)next_number(&at);
  script.is_cut = (int)next_number(&at);
  if (next_number(&at)) keep_output_apart(job);
  script.patience = next_number(&at);
  script.lane_count = (int)next_number(&at);
  if (!(script.lanes = calloc((size_t)script.lane_count + 1, sizeof *script.lanes))) die("a replay", strerror(ENOMEM));
  for (struct lane *lane = script.lanes; lane < script.lanes + script.lane_count; lane++) {
    lane->key = (uint64_t)next_number(&at);
    int64_t length = next_number(&at);
    lane->at = at;
    lane->end = at += length;
    advance(lane);
  }
  int level = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&level);
  script.threads_take_turns = level != MPI_THREAD_MULTIPLE;
  this_thread->lane = script.lanes;
  script.is_loaded = 1;
}

/* What a call asks for, without what may differ where the order of messages does not. */
static inline uint64_t with_envelope(uint64_t digest, int64_t peer, int64_t tag) {
  return mix(mix(digest, (uint64_t)peer), (uint64_t)tag);
}

static inline int64_t short_digest(uint64_t digest) { return (int64_t)(digest >> DIGEST_SHIFT) + 1; }

static int fits(const struct lane *lane, int64_t digest, int is_poll) {
  return lane->has_step && (lane->step.digest == digest || (is_poll && lane->step.failures > 0));
}

/* Timing numbers the threads, so a thread takes the lane that has its call. */
static struct lane *lane_of_thread(struct thread *thread, int64_t digest, int is_poll) {
  if (thread->lane && !script.threads_take_turns && fits(thread->lane, digest, is_poll)) return thread->lane;
  struct lane *best = NULL;
  for (struct lane *lane = script.lanes; lane < script.lanes + script.lane_count; lane++) {
    if (fits(lane, digest, is_poll) && (!best || lane->step.number < best->step.number)) best = lane;
  }
  if (best) thread->lane = best;
  return thread->lane ? thread->lane : &script.lanes[script.lane_count];
}

static int compare_keys(const void *key, const void *lane) {
  uint64_t own = *(const uint64_t *)key, other = ((const struct lane *)lane)->key;
  return (own > other) - (own < other);
}

static struct lane *lane_of_site(struct thread *thread) {
  uint64_t key = key_of_site(&thread->sites, site_of_open_call(thread));
  struct lane *lane = bsearch(&key, script.lanes, (size_t)script.lane_count, sizeof *lane, compare_keys);
  return lane ? lane : &script.lanes[script.lane_count];
}

/* A program that polls until some time may poll more often than it did. One that waits for something would never end. */
static int may_poll_on(struct lane *lane) {
  enum { LEAST_POLLS = 20, MILLISECOND = 1000000, LEAST_MILLISECONDS = 2000 };
  if (!lane->extra_polls++) lane->extra_since = now();
  int64_t milliseconds = (int64_t)(now() - lane->extra_since) / MILLISECOND;
  return lane->extra_polls < LEAST_POLLS || milliseconds < LEAST_MILLISECONDS + 2 * lane->step.gap;
}

static int is_past_patience(uint64_t since) { return !script.is_strict && (int64_t)(now() - since) > script.patience; }

/* A wait that lasts has been left by the rest of the run. Each further one is then more likely to be so. */
static void release_lane(struct lane *lane) {
  enum { LEAST_PATIENCE = 20000000 };
  pthread_mutex_lock(&script.lock);
  lane->has_step = 0;
  if (script.patience > LEAST_PATIENCE) script.patience /= 4;
  pthread_mutex_unlock(&script.lock);
}

/* A debugger can stop here. */
__attribute__((noinline)) void ranklens_departs(void) {
  fflush(NULL);
  PMPI_Abort(MPI_COMM_WORLD, 1);
}

/* `replay` finds both calls by the header, and tells the user. */
static void depart(struct thread *thread, const struct lane *lane) {
  if (!thread->is_entered) enter(thread);
  int is_expected = lane->has_step && lane->step.digest != NO_CALL_FOLLOWS;
  thread->stream.header->departure = is_expected ? lane->step.number + 1 : -1;
  ranklens_departs();
}

enum direction { GOES_FREE, FOLLOWS, FAILS };

static enum direction direct_in_lane(struct thread *thread, struct lane *lane, int64_t digest, int is_poll,
                                     struct step *step) {
  if (lane->has_step && is_poll && lane->step.failures > 0) {
    if (--lane->step.failures == 0 && lane->step.digest == NO_CALL_FOLLOWS) advance(lane);
    return FAILS;
  }
  if (lane->has_step && lane->step.digest == digest) {
    *step = lane->step;
    advance(lane);
    return FOLLOWS;
  }
  int is_at_end = !lane->has_step || lane->step.digest == NO_CALL_FOLLOWS;
  if (!script.is_strict || (script.is_cut && is_at_end)) {
    thread->stream.header->is_past_script = 1;
    lane->has_step = 0;
    return GOES_FREE;
  }
  if (!is_poll || !may_poll_on(lane)) depart(thread, lane);
  return FAILS;
}

/* Says what the open call is to do, and gives its lane. If it follows, that is by `step`. */
static enum direction direct(struct thread *thread, uint64_t digest, int is_poll, struct lane **lane, struct step *step) {
  int64_t wanted = short_digest(digest);
  pthread_mutex_lock(&script.lock);
  *lane = script.is_strict ? lane_of_thread(thread, wanted, is_poll) : lane_of_site(thread);
  enum direction direction = direct_in_lane(thread, *lane, wanted, is_poll, step);
  pthread_mutex_unlock(&script.lock);
  return direction;
}

/* For a call that has only one way to come out. */
static __attribute__((noinline)) void expect(struct thread *thread, uint64_t digest) {
  if (script.is_strict) direct(thread, digest, 0, &(struct lane *){NULL}, &(struct step){0});
}
