/* A streak is the failed polls of a thread since its last record. They are far too many to write, so they are
 * summed up by site. Their totals are kept in the header, where they survive a job that is killed. */

/* All in nanoseconds. */
enum {
  /* A shorter gap between two polls is the loop around them. */
  SPIN_GAP = 1000,
  /* Only a longer gap is worth two system calls, to learn whether the thread was preempted. */
  SUSPECT_GAP = 100000,
  /* The processor time that losing a core and getting it back may cost; a virtual machine takes half of this. */
  SWITCH_COST = 150000,
  /* How much polling there is between two readings of a spinning thread's usage. */
  USAGE_PERIOD = 20000,
  /* Less polling than this may be written far from when it happened. This bounds the rate of records. */
  LITTLE_TIME = 100000,
  /* Longer than any interrupt. */
  LONG_GAP = 1000000,
};

/* A streak with more sites is written in parts. */
enum { MOST_SUMS = 256 };
enum { WHAT_VARIED = 0 };

struct sum {
  int64_t site, count, what;
  uint64_t first_began, time;
};

struct usage {
  uint64_t processor_time;
  long sleeps;
};

struct streak {
  /* In the order of their first polls. So, laid end to end, none begins before its first poll did. */
  struct sum sums[MOST_SUMS];
  int sum_count, latest;
  /* The last reading, and the time polled by then, which is 0 if there is none. */
  struct usage usage;
  uint64_t polled_at_usage;
};

static struct usage read_usage(void) {
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  return (struct usage){clock_time(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw};
}

/* The time from the first poll's start up to `time` that was the program's own. */
static inline uint64_t time_not_polled(const struct streak *streak, const struct unwritten *all, uint64_t time) {
  return time - streak->sums[0].first_began - all->time;
}

static inline int is_mostly_polling(const struct streak *streak, const struct unwritten *all, uint64_t time) {
  return time_not_polled(streak, all, time) <= all->time;
}

/* Whether a spinning thread has neither worked nor slept in the gap since its last poll. */
static __attribute__((noinline)) int was_preempted(const struct streak *streak, const struct unwritten *all,
                                                   uint64_t gap) {
  if (!streak->polled_at_usage || !is_mostly_polling(streak, all, all->end)) return 0;
  struct usage usage = read_usage();
  int64_t polled = (int64_t)(all->time - streak->polled_at_usage);
  int64_t worked = (int64_t)(usage.processor_time - streak->usage.processor_time) - polled;
  return usage.sleeps == streak->usage.sleeps && worked < SWITCH_COST && worked < (int64_t)gap / 8;
}

static inline int is_spinning(const struct streak *streak, const struct unwritten *all, uint64_t gap) {
  return gap < SPIN_GAP || (gap >= SUSPECT_GAP && was_preempted(streak, all, gap));
}

/* Writing moves all polls up to the last one. Whether one more, from `began`, would move them too far.
 * The interrupts of a long spin add up, but to no eighth of it. */
static inline int is_due(const struct streak *streak, const struct unwritten *all, uint64_t began) {
  uint64_t moved = time_not_polled(streak, all, began);
  if (all->time < LITTLE_TIME || moved < LITTLE_TIME) return 0;
  return moved >= all->time / 8 || began - all->end >= LONG_GAP;
}

static inline struct sum *sum_of_site(struct streak *streak, int64_t site, int64_t what, uint64_t began) {
  /* A loop comes to its sites in turn. */
  for (int tried = 0; tried < streak->sum_count; tried++) {
    if (streak->sums[streak->latest].site == site) return &streak->sums[streak->latest];
    if (++streak->latest == streak->sum_count) streak->latest = 0;
  }
  streak->latest = streak->sum_count++;
  streak->sums[streak->latest] = (struct sum){site, 0, what, began, 0};
  return &streak->sums[streak->latest];
}

/* Gives the latest site the time from `began` until now. */
static inline void add_time(struct streak *streak, struct unwritten *all, uint64_t began) {
  uint64_t ended = now();
  int is_usage_old = all->time + (ended - began) - streak->polled_at_usage >= USAGE_PERIOD;
  if (is_usage_old && is_mostly_polling(streak, all, began)) {
    streak->usage = read_usage();
    /* A system call is where a thread is most often preempted. */
    ended = now();
    streak->polled_at_usage = all->time + (ended - began);
  }
  streak->sums[streak->latest].time += ended - began;
  all->end = ended;
  all->time += ended - began;
}

static inline void clear_streak(struct streak *streak, struct unwritten *all) {
  __atomic_store_n(&all->site_from_1, 0, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  *all = (struct unwritten){0};
  streak->sum_count = 0;
  streak->polled_at_usage = 0;
}

static __attribute__((noinline)) void write_streak(struct streak *streak, struct stream *stream) {
  struct unwritten *all = &stream->header->unwritten;
  uint64_t time = all->end - all->time;
  const struct sum *end = streak->sums + streak->sum_count;
  /* First, so that a reader does not count the polls twice. */
  clear_streak(streak, all);
  for (const struct sum *sum = streak->sums; sum < end; sum++) {
    RECORD(stream, TAG_ENTER, sum->site, elapsed(stream, time));
    time += sum->time;
    RECORD(stream, TAG_MISSED, sum->count, sum->what, (int64_t)(time - sum->first_began));
    RECORD(stream, TAG_LEAVE, elapsed(stream, time));
  }
}
