/* The state of the process and its threads, and the start and end of a call. */
#include <unwind.h>

struct thread {
  struct stream stream;
  struct sites sites;
  struct places places;
  struct streak streak;
  struct meter meter;
  uint64_t random;
  int64_t handle;
  struct open_call call;
  /* A poll is entered only once it has succeeded. */
  int is_entered;
  const char *polling;
  /* The communicator of the first probe that has failed since the last record. */
  MPI_Comm probed;
  /* Room for copies of requests, and for statuses that the caller ignores. */
  int room;
  MPI_Request *requests;
  MPI_Status *statuses;
  /* In a replay: its steps, and room for the requests that MPI is shown. */
  struct lane *lane;
  uint64_t next_progress;
  int shown_room;
  MPI_Request *shown;
  /* The data of its call, if that is hashed, and the newest ticket when the call began. */
  struct contents *contents;
  int64_t last_ticket;
};

static void free_contents(struct contents *contents);

static struct {
  struct job job;
  int is_initializing, is_recording, is_spawned, threads;
  int64_t tickets;
  pthread_key_t key;
} process;

static __thread __attribute__((tls_model("initial-exec"))) struct thread *this_thread;
static struct thread unrecorded;

/* A thread that has ended will help no other. */
enum { FOR_EVER = 1 };

static void end_thread(void *state) {
  struct thread *thread = state;
  this_thread = &unrecorded;
  pthread_mutex_lock(&hooks.lock);
  if (own_sampled()) own_sampled()->call = NULL;
  pthread_mutex_unlock(&hooks.lock);
  /* A forked child shares the file, and must not write to it. */
  if (thread->streak.sum_count && process.is_recording) write_streak(&thread->streak, &thread->stream);
  if (thread->stream.header && process.is_recording) thread->stream.header->waits_since = FOR_EVER;
  stream_close(&thread->stream);
  forget_places(&thread->places);
  stop_meter(&thread->meter);
  free(thread->sites.numbering.numbers);
  free(thread->sites.keys);
  free(thread->shown);
  free(thread->requests);
  free(thread->statuses);
  free_contents(thread->contents);
  free(thread);
}

/* Ties the calling thread's calls to its samples, if it has any. */
static void join_samples(struct thread *thread) {
  struct sampled *sampled = own_sampled();
  if (!sampled) return;
  sampled->call = &thread->call;
  thread->stream.header->sampled_thread = (uint32_t)sampled->number;
  start_meter(&thread->meter, &sampled->counters);
}

static __attribute__((noinline)) void start_thread(void) {
  int number = __atomic_fetch_add(&process.threads, 1, __ATOMIC_RELAXED);
  struct thread *thread = calloc(1, sizeof *thread);
  if (thread) {
    thread->stream.file = -1;
    thread->meter = METER_OFF;
  }
  int rank = process.job.rank;
  int error = !thread       ? ENOMEM
              : number == 0 ? join_job(&process.job, process.is_spawned, &thread->stream)
                            : open_in_job(&thread->stream, &process.job, number);
  this_thread = &unrecorded;
  if (error) {
    fprintf(stderr, "ranklens: rank %d is not recorded in %s: %s\n", rank, settings.folder, strerror(error));
    if (thread) end_thread(thread);
    return;
  }
  thread->random = settings.seed * 1000003u + (uint64_t)rank * 1009u + (uint64_t)number;
  thread->sites.stack = stack_bounds(pthread_self());
  write_cores(&thread->stream);
  join_samples(thread);
  pthread_setspecific(process.key, thread);
  this_thread = thread;
}

struct search {
  struct frame wanted;
  int is_gone;
};

static _Unwind_Reason_Code look_for_frame(struct _Unwind_Context *context, void *state) {
  struct search *search = state;
  if (_Unwind_GetCFA(context) < search->wanted.base) return _URC_NO_REASON;
  search->is_gone = _Unwind_GetCFA(context) != search->wanted.base || _Unwind_GetIP(context) != search->wanted.caller;
  return _URC_END_OF_STACK;
}

/* When it was left is not known, so it gets no time. */
static void abandon_call(struct thread *thread) {
  RECORD(&thread->stream, TAG_FAILED, MPI_ERR_OTHER);
  RECORD(&thread->stream, TAG_LEAVE, 0);
  thread->is_entered = 0;
}

/* An error handler may leave a call by longjmp or an exception. Otherwise we are still inside it. */
static __attribute__((noinline)) int has_left_call(struct thread *thread, uintptr_t here) {
  struct search search = {thread->call.frame, here >= thread->call.frame.base};
  if (!search.is_gone) _Unwind_Backtrace(look_for_frame, &search);
  if (search.is_gone && thread->is_entered) abandon_call(thread);
  return search.is_gone;
}

/* The base comes last, since a sample may be taken at any moment. */
static inline void open_call(struct thread *thread, const char *name, struct frame frame) {
  thread->call = (struct open_call){{0, frame.caller, frame.callers_fp}, name};
  __atomic_store_n(&thread->call.frame.base, frame.base, __ATOMIC_RELEASE);
}

static inline void forget_awaited(struct thread *thread) { thread->stream.header->awaited = (struct awaited){0}; }

static inline void close_call(struct thread *thread) { thread->call.frame.base = 0; }

/* Returns NULL if the call is not to be recorded, as when MPI itself makes it. */
static __attribute__((noinline)) struct thread *begin_call(const char *name, const struct frame *frame) {
  if (!process.is_recording) return NULL;
  if (!this_thread) start_thread();
  struct thread *thread = this_thread;
  if (thread == &unrecorded || thread->stream.header->failure) return NULL;
  if (thread->call.frame.base && !has_left_call(thread, frame->base)) return NULL;
  open_call(thread, name, *frame);
  return thread;
}

/* A call can seem left, and return all the same, where a program switches between stacks. */
static inline int is_current(struct thread *thread, struct frame frame) { return thread->call.frame.base == frame.base; }

static __attribute__((noinline)) int64_t site_of_open_call(struct thread *thread) {
  return site_of_call(&thread->places, &thread->sites, &thread->stream, thread->call.name, &thread->call.frame);
}

static __attribute__((noinline)) void enter_site(struct thread *thread, int64_t site, uint64_t began) {
  if (thread->streak.sum_count) write_streak(&thread->streak, &thread->stream);
  RECORD(&thread->stream, TAG_ENTER, site, elapsed(&thread->stream, began));
  thread->is_entered = 1;
  thread->stream.header->waits_since = began;
  if (thread->polling) {
    thread->polling = NULL;
    thread->stream.header->polling[0] = 0;
    put_record(&thread->stream, TAG_POLLED, NULL, 0);
  }
}

static inline void enter_now(struct thread *thread, int64_t site) {
  uint64_t began = now();
  end_stretch(&thread->meter, &thread->stream, began);
  enter_site(thread, site, began);
}

static __attribute__((noinline)) void enter(struct thread *thread) { enter_now(thread, site_of_open_call(thread)); }

static __attribute__((noinline)) int leave_at(struct thread *thread, int result, uint64_t ended) {
  RECORD(&thread->stream, TAG_LEAVE, elapsed(&thread->stream, ended));
  begin_stretch(&thread->meter, ended);
  thread->stream.header->waits_since = 0;
  thread->is_entered = 0;
  close_call(thread);
  return result;
}

static __attribute__((noinline)) int leave(struct thread *thread, int result) {
  return leave_at(thread, result, now());
}
