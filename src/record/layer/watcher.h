/* A thread of ours that writes the samples, and takes those of the time off the processor. No clock of a thread runs
 * then, and a signal would interrupt its sleep. But the kernel tells where a blocked thread is, and its stack holds still. */
#include <sys/prctl.h>

/* All in nanoseconds. */
enum {
  /* Less time off the processor is not worth a look or a sample. */
  LEAST_UNSAMPLED = 500000,
  LONGEST_PAUSE = 10000000,
  SHORTEST_PAUSE = 1000000,
};

enum {
  /* The pause between two looks, in periods of sampling. */
  PERIODS_PER_LOOK = 4,
  /* After this many looks, a sleep is taken to go on while the thread's clock stands, and is written that rarely. */
  LONG_SLEEP = 8,
};

static struct {
  pthread_t handle;
  pthread_cond_t wake;
  int is_running;
  /* All that have not been written out. `hooks.lock` guards the list. */
  struct sampled *threads;
  int64_t thread_count;
  /* The time that ended threads had after their last samples. The next to be born takes it over, or threads that
   * live for less than a period would count for too little. */
  struct bequest {
    int64_t cpu, asleep;
  } bequest;
  int64_t pause;
  uint64_t last_look;
  struct unwinder unwinder;
  struct python_reader python;
  struct sample sample;
} watcher;

static void empty_ring(struct sampled *thread) {
  struct sample *sample = &watcher.sample;
  while (take_from_ring(thread, sample)) {
    write_sample(thread, sample->time, sample->state, sample->weight, write_stack(sample));
    if (sample->has_counts) write_counts(&sample_file.stream, sample->counts);
  }
}

/* Not at its birth, since a thread may bind itself. */
static void write_binding(struct sampled *thread) {
  char *cores = thread->watched.is_announced && !thread->watched.has_cores ? cores_of(thread->id) : NULL;
  if (!cores) return;
  turn_to(thread);
  write_setup(&sample_file.stream, SETUP_CORES, cores);
  thread->watched.has_cores = 1;
  free(cores);
}

static void write_blocked(struct sampled *thread, int64_t stack) {
  struct watched *own = &thread->watched;
  if (own->unwritten_blocked) write_sample(thread, own->time, STATE_BLOCKED, own->unwritten_blocked, stack);
  own->unwritten_blocked = 0;
}

static int64_t cpu_time(const struct sampled *thread) { return (int64_t)clock_time(cpu_clock(thread->id, EXACT_CPU)); }

/* Returns the node of its stack, or 0 unless it was blocked all the while. */
static int64_t blocked_stack(struct sampled *thread, int64_t cpu) {
  /* A system call and its arguments, or -1 for a page fault; then the two registers. */
  enum { MOST_NUMBERS = 9 };
  uint64_t numbers[MOST_NUMBERS];
  int count = read_numbers(thread->watched.syscall, numbers, MOST_NUMBERS, NULL);
  if (count < 3 || !numbers[count - 1]) return 0;
  int is_in_call = count == MOST_NUMBERS;
  struct cursor at = {numbers[count - 1] + !is_in_call, numbers[count - 2], 0, 0};
  take_stack(thread, &watcher.unwinder, &watcher.python, at, &watcher.sample);
  return cpu_time(thread) == cpu ? write_stack(&watcher.sample) : 0;
}

static void sample_queued(struct sampled *thread) {
  struct watched *own = &thread->watched;
  int64_t queued = time_queued(own->schedstat, NULL);
  if (queued < own->queued) return;
  own->unwritten_queued += queued - own->queued;
  own->unsampled -= queued - own->queued;
  own->queued = queued;
  if (own->unwritten_queued < LEAST_UNSAMPLED || !own->latest_stack) return;
  write_sample(thread, own->time, STATE_QUEUED, own->unwritten_queued, own->latest_stack);
  own->unwritten_queued = 0;
}

/* A thread that is found blocked is taken to have been so since the last look. But on a shared core we tend to get our
 * turn just when it blocks, so it never gets more than it has truly been away. */
static void look_at(struct sampled *thread) {
  struct watched *own = &thread->watched;
  int64_t cpu = cpu_time(thread), ran = cpu - own->cpu;
  if (ran) {
    write_blocked(thread, own->latest_stack);
    own->looks_asleep = 0;
  }
  empty_ring(thread);
  uint64_t time = now();
  int64_t passed = (int64_t)(time - own->time), since_look = passed + own->head_start;
  own->head_start = 0;
  own->time = time;
  own->cpu = cpu;
  own->unsampled += passed - ran;
  if (own->unsampled < LEAST_UNSAMPLED) return;

  int is_long_sleep = own->looks_asleep >= LONG_SLEEP;
  if (!is_long_sleep) sample_queued(thread);
  int64_t stack = is_long_sleep ? own->latest_stack : own->unsampled > 0 ? blocked_stack(thread, cpu) : 0;
  if (stack) {
    int64_t weight = at_most(own->unsampled, since_look);
    own->unsampled -= weight;
    own->unwritten_blocked += weight;
    if (++own->looks_asleep <= LONG_SLEEP || own->looks_asleep % LONG_SLEEP == 0) write_blocked(thread, stack);
  }
  /* What a hypervisor steals would add up for ever. A wait for a core is told only when it ends. */
  if (ran) own->unsampled = at_most(own->unsampled, LONG_SLEEP * watcher.pause + passed);
}

static void write_death(struct sampled *thread) {
  write_blocked(thread, thread->watched.latest_stack);
  empty_ring(thread);
  if (!thread->watched.is_announced) return;
  turn_to(thread);
  RECORD(&sample_file.stream, TAG_DIED, microseconds_on(thread->died));
}

/* Past the C library, where some MPIs have put hooks that take locks. */
static void unmap_sampled(struct sampled *thread) { syscall(SYS_munmap, thread, sizeof *thread); }

static void look_at_all(void) {
  watcher.last_look = now();
  for (struct sampled **link = &watcher.threads, *thread; (thread = *link);) {
    if (thread->died) {
      write_death(thread);
      *link = thread->next;
      unmap_sampled(thread);
    } else {
      look_at(thread);
      write_binding(thread);
      link = &thread->next;
    }
  }
}

/* Pauses vary, so that they cannot keep step with the program. But they are the same for all ranks of a host: where
 * ranks wait for each other, interruptions that come together cost only once. */
static struct timespec next_look(void) {
  uint64_t pause = (uint64_t)watcher.pause, turn = now() / pause + 1;
  uint64_t time = turn * pause + mix(0, turn) % (pause / 2);
  return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

/* It ends with the program's last thread, or the process would not. */
static void *watch(void *unused) {
  pthread_setname_np(pthread_self(), "ranklens");
  /* It then wakes at a tick, and needs no interrupt of its own. */
  if (watcher.pause >= 2 * sampler.tick) prctl(PR_SET_TIMERSLACK, sampler.tick);
  pthread_mutex_lock(&hooks.lock);
  while (watcher.is_running && hooks.lives) {
    struct timespec until = next_look();
    pthread_cond_timedwait(&watcher.wake, &hooks.lock, &until);
    /* A thread that is being born may hold the loader's lock, or be waited for by one that does. */
    pthread_mutex_unlock(&hooks.lock);
    refresh_modules();
    pthread_mutex_lock(&hooks.lock);
    look_at_all();
  }
  pthread_mutex_unlock(&hooks.lock);
  return unused;
}

/* Returns 0, or an errno. */
static int start_watcher(void) {
  int64_t pause = at_most(PERIODS_PER_LOOK * sampler.period, LONGEST_PAUSE);
  watcher.pause = pause < SHORTEST_PAUSE ? SHORTEST_PAUSE : pause;
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&watcher.wake, &monotonic);
  /* None of the program's signals must come to it. */
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  watcher.is_running = 1;
  watcher.last_look = now();
  int error = pthread_create(&watcher.handle, NULL, watch, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  watcher.is_running = !error;
  return error;
}
