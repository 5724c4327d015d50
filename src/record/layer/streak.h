/* A streak is the failed polls of a thread since its last record. They are far too many to write, so they are
 * summed up by site. Their totals are kept in the header, where they survive a job that is killed. */

/* All in nanoseconds. */
enum {
  /* A shorter gap between two polls is the loop around them. */
  SPIN_GAP = 1000,
  /* Timer slack makes no sleep shorter. Only from here on is a gap worth two system calls, to learn what it was. */
  SHORTEST_NAP = 50000,
  /* A longer sleep is the program's own choice of pace. */
  LONGEST_NAP = 20000000,
  /* A shorter gap is not put down to preemption. */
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
  /* The last reading, and the time polled since. They outlast a streak that is written in parts. */
  int has_usage;
  struct usage usage;
  int64_t polled_since_usage;
  /* When the gap that was judged last began. */
  uint64_t judged_gap;
};

static void read_usage(struct streak *streak) {
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  streak->usage = (struct usage){clock_time(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw};
  streak->has_usage = 1;
  streak->polled_since_usage = 0;
}

static inline void forget_usage(struct streak *streak) {
  streak->has_usage = 0;
  streak->polled_since_usage = 0;
}

/* The time from the first poll's start up to `time` that was the program's own. */
static inline uint64_t time_not_polled(const struct streak *streak, const struct unwritten *all, uint64_t time) {
  return time - streak->sums[0].first_began - all->time;
}

static inline int is_mostly_polling(const struct streak *streak, const struct unwritten *all, uint64_t time) {
  return time_not_polled(streak, all, time) <= all->time;
}

static inline int is_nap(uint64_t gap, int64_t worked) { return gap <= LONGEST_NAP && worked < (int64_t)gap / 2; }

/* A thread that works between its polls would have worked on, had it kept its core. */
static inline int is_preempted_spin(const struct streak *streak, const struct unwritten *all, uint64_t gap,
                                    int64_t worked) {
  if (gap < SUSPECT_GAP || all->time < USAGE_PERIOD || !is_mostly_polling(streak, all, all->end)) return 0;
  return worked < SWITCH_COST && worked < (int64_t)gap / 8;
}

/* Whether the thread only napped, or was preempted, in the gap since its last poll. Without an earlier reading
 * that is unknown, and this one serves the next gap. */
static __attribute__((noinline)) int was_idle(struct streak *streak, const struct unwritten *all, uint64_t gap) {
  /* A poll of null requests does not end a gap of the program's own. */
  if (streak->judged_gap == all->end) return 0;
  streak->judged_gap = all->end;
  int is_known = streak->has_usage;
  struct usage before = streak->usage;
  int64_t polled = streak->polled_since_usage;
  read_usage(streak);
  if (!is_known) return 0;
  int64_t worked = (int64_t)(streak->usage.processor_time - before.processor_time) - polled;
  int has_slept = streak->usage.sleeps != before.sleeps;
  if (!(has_slept ? is_nap(gap, worked) : is_preempted_spin(streak, all, gap, worked))) return 0;
  /* The gap will be added to the poll, but lies before the reading. */
  streak->polled_since_usage = -(int64_t)gap;
  return 1;
}

static inline int is_spinning(struct streak *streak, const struct unwritten *all, uint64_t gap) {
  return gap < SPIN_GAP || (gap >= SHORTEST_NAP && was_idle(streak, all, gap));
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
  streak->polled_since_usage += (int64_t)(ended - began);
  if (streak->polled_since_usage >= USAGE_PERIOD && is_mostly_polling(streak, all, began)) {
    read_usage(streak);
    /* A system call is where a thread is most often preempted. */
    ended = now();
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
