/* The start and end of sampling, for the process and for each thread. */

/* The handler then needs no room on a stack that may be nearly full, as a coroutine's. */
static void give_signal_stack(struct sampled *thread) {
  stack_t old, ours = {.ss_sp = thread->signal_stack, .ss_size = sizeof thread->signal_stack};
  thread->has_signal_stack = sigaltstack(NULL, &old) == 0 && old.ss_flags & SS_DISABLE && sigaltstack(&ours, NULL) == 0;
}

static void take_signal_stack(struct sampled *thread) {
  stack_t current;
  if (!thread->has_signal_stack || sigaltstack(NULL, &current) != 0 || current.ss_sp != thread->signal_stack) return;
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void hear_signal(void) {
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, SAMPLE_SIGNAL);
  if (!program_handles_signal()) pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
}

/* Any thread may do this for another, with `hooks.lock` held. */
static void begin_sampled(struct life *life) {
  struct sampled *thread =
      (void *)syscall(SYS_mmap, NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (thread == MAP_FAILED) return;
  thread->number = ++watcher.thread_count;
  thread->id = life->id;
  thread->in_python.handle = life->handle;
  thread->stack = stack_bounds(life->handle);
  thread->mapped_from = thread->stack.high;
  thread->event = -1;
  if (life == hooks.own_life()) {
    give_signal_stack(thread);
    if (life->is_deaf) hear_signal();
  }
  struct watched *watched = &thread->watched;
  watched->schedstat = open_of_thread(life->id, "schedstat");
  watched->syscall = open_of_thread(life->id, "syscall");
  watched->queued = time_queued(watched->schedstat, NULL);
  if (watched->queued < 0) watched->queued = 0;
  open_counters(&thread->counters, life->id);
  thread->born = watched->time = now();
  watched->cpu = cpu_time(thread);
  thread->sampled_cpu = watched->cpu - watcher.bequest.cpu;
  watched->unsampled = watcher.bequest.asleep;
  watched->head_start = at_most((int64_t)(thread->born - watcher.last_look), watcher.pause);
  thread->sampled_kernel = kernel_time(life->id);
  thread->tick_credit = (int)(mix(0, thread->born) % (uint64_t)sampler.ticks);
  watcher.bequest = (struct bequest){0, 0};
  thread->next = watcher.threads;
  watcher.threads = thread;
  __atomic_store_n(&life->sampled, thread, __ATOMIC_RELEASE);
  if (!life->is_deaf) start_signals(thread);
}

static void close_sampled(struct sampled *thread) {
  stop_signals(thread);
  close_if_open(thread->watched.schedstat);
  close_if_open(thread->watched.syscall);
  thread->watched.schedstat = thread->watched.syscall = -1;
}

static void bequeath(struct sampled *thread) {
  const struct watched *own = &thread->watched;
  int64_t cpu = cpu_time(thread), queued = time_queued(own->schedstat, NULL);
  int64_t away = own->unsampled + (int64_t)(now() - own->time) - (cpu - own->cpu);
  int64_t asleep = away - (queued < own->queued ? 0 : queued - own->queued);
  if (asleep > 0) watcher.bequest.asleep = at_most(watcher.bequest.asleep + asleep, LONG_SLEEP * watcher.pause);
  if (thread->has_timer || thread->event >= 0) watcher.bequest.cpu += cpu - thread->sampled_cpu;
}

/* A thread does this for itself. The watcher then writes what is left. */
static void end_sampled(struct life *life) {
  struct sampled *thread = life->sampled;
  if (!thread) return;
  life->sampled = NULL;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  bequeath(thread);
  if (this_thread && this_thread != &unrecorded) this_thread->meter.counters = NULL;
  close_sampled(thread);
  close_counters(&thread->counters);
  take_signal_stack(thread);
  thread->died = now();
}

/* The thread in MPI_Init does this, whose stream gets what there is to say about it. */
static void start_sampling(struct stream *stream) {
  if (!settings.rate || !CAN_UNWIND || !hooks.lives) return;
  char path[PATH_MAX + 64];
  const struct job *job = &process.job;
  snprintf(path, sizeof path, "%s/rank-%d" SAMPLES_SUFFIX, job->folder, job->rank);
  struct header header = {.rank = job->rank, .ranks = job->ranks, .job = job->identity, .holds_samples = 1};
  choose_sources();
  int error = stream_open(&sample_file.stream, path, header);
  if (error || (error = start_watcher())) {
    fprintf(stderr, "ranklens: rank %d is not sampled: %s\n", job->rank, strerror(error));
    return stream_close(&sample_file.stream);
  }
  RECORD(stream, TAG_SAMPLING, sampler.source, settings.rate);
  choose_events(stream);
  take_over_signal();
  pthread_mutex_lock(&hooks.lock);
  for (struct life *life = hooks.lives; life; life = life->next) begin_sampled(life);
  hooks.born = begin_sampled;
  hooks.ending = end_sampled;
  pthread_mutex_unlock(&hooks.lock);
}

/* The threads' memory stays, since a signal may still be on its way. */
static void stop_sampling(void) {
  if (!watcher.is_running) return;
  pthread_mutex_lock(&hooks.lock);
  watcher.is_running = 0;
  hooks.born = NULL;
  pthread_cond_signal(&watcher.wake);
  pthread_mutex_unlock(&hooks.lock);
  pthread_join(watcher.handle, NULL);
  pthread_mutex_lock(&hooks.lock);
  for (struct sampled *thread = watcher.threads; thread; thread = thread->next) {
    write_blocked(thread, thread->watched.latest_stack);
    if (!thread->died) close_sampled(thread);
  }
  pthread_mutex_unlock(&hooks.lock);
  stream_close(&sample_file.stream);
}
