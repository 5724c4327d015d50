/* The start and end of a poll. It is entered only once it has succeeded; otherwise it joins the streak. */

/* Returns when it is taken to begin: at the end of the last poll, if the thread is spinning. */
static __attribute__((noinline)) uint64_t begin_poll(struct thread *thread) {
  struct streak *streak = &thread->streak;
  const struct unwritten *all = &thread->stream.header->unwritten;
  uint64_t began = now();
  if (!thread->polling) forget_awaited(thread);
  if (!streak->sum_count) {
    forget_usage(streak);
  } else {
    if (is_spinning(streak, all, began - all->end)) began = all->end;
    if (streak->sum_count == MOST_SUMS || is_due(streak, all, began)) write_streak(streak, &thread->stream);
  }
  end_stretch(&thread->meter, &thread->stream, began);
  return began;
}

/* What was polled is written as a short number, which is never WHAT_VARIED. */
static inline int64_t shortened(uint64_t hash) { return (int64_t)(hash >> 37) + 1; }

/* Above the hash stands the tag plus 1, or 0 for any tag or one too large. The reader has the shift as `Poll::TAG_SHIFT`. */
static inline int64_t polled_envelope(MPI_Comm comm, int from, int tag) {
  int64_t plain = tag >= 0 && tag < 1 << 24 ? tag + 1 : 0;
  return plain << 28 | shortened(mix(mix(mix(0, (uintptr_t)comm), (uint64_t)from), (uint64_t)tag));
}

static inline int64_t polled_window(MPI_Win win) { return shortened(mix(0, (uintptr_t)win)); }

static inline int64_t polled_requests(const struct thread *thread, int count) {
  uint64_t hash = 0;
  for (int i = 0; i < count; i++) hash = mix(hash, (uintptr_t)thread->requests[i]);
  return shortened(hash);
}

/* Gives the latest site the time from `began` until now, that of a reading included. */
static inline void add_poll(struct thread *thread, uint64_t began) {
  struct unwritten *all = &thread->stream.header->unwritten;
  add_time(&thread->streak, all, began);
  if (!begin_stretch(&thread->meter, all->end)) return;
  add_time(&thread->streak, all, all->end);
  thread->meter.left = all->end;
}

static inline int count_poll(struct thread *thread) {
  const char *call = thread->call.name;
  struct header *header = thread->stream.header;
  header->failed_polls++;
  if (thread->polling != call) strncpy(header->polling, thread->polling = call, sizeof header->polling - 1);
  close_call(thread);
  return MPI_SUCCESS;
}

/* A poll of null requests. A loop over an array makes many, which must not break its spin. */
static __attribute__((noinline)) int poll_was_empty(struct thread *thread, uint64_t began) {
  struct unwritten *all = &thread->stream.header->unwritten;
  if (thread->streak.sum_count && began == all->end) {
    add_poll(thread, began);
  } else {
    begin_stretch(&thread->meter, began);
  }
  return count_poll(thread);
}

struct poll {
  int64_t site, what;
  uint64_t began;
};

static __attribute__((noinline)) int poll_failed(struct thread *thread, const struct poll *poll) {
  struct unwritten *all = &thread->stream.header->unwritten;
  struct sum *sum = sum_of_site(&thread->streak, poll->site, poll->what, poll->began);
  sum->count++;
  if (sum->what != poll->what) sum->what = WHAT_VARIED;
  add_poll(thread, poll->began);
  all->count++;
  __atomic_store_n(&all->site_from_1, (uint64_t)poll->site + 1, __ATOMIC_RELEASE);
  return count_poll(thread);
}

static inline int ends_spin(const struct streak *streak, const struct unwritten *all, const struct poll *poll) {
  if (streak->sum_count != 1 || streak->sums[0].site != poll->site || streak->sums[0].what != poll->what) return 0;
  return is_mostly_polling(streak, all, poll->began);
}

/* Enters a poll that has found something, or met an error. Returns when it ended. */
static __attribute__((noinline)) uint64_t enter_poll(struct thread *thread, const struct poll *poll, int result) {
  struct unwritten *all = &thread->stream.header->unwritten;
  struct sum spin = {.first_began = poll->began};
  uint64_t ended = now();
  int follows_failures = result == MPI_SUCCESS && thread->polling;
  if (follows_failures && ends_spin(&thread->streak, all, poll)) {
    spin = thread->streak.sums[0];
    clear_streak(&thread->streak, all);
  }
  enter_site(thread, poll->site, poll->began - spin.time);
  if (follows_failures) RECORD(&thread->stream, TAG_SPUN, spin.count, poll->what, (int64_t)(ended - spin.first_began));
  return ended;
}
