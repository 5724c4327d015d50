/* Samples of a running thread. Two things send it the signal, and neither does so within a system call: a perf event,
 * which counts only the time outside the kernel, and a timer on the thread's CPU clock, which fires at the
 * kernel's ticks. The handler only fills a ring, which the watcher empties. */
#include <stddef.h>
#include <sys/utsname.h>

/* The MPI call that a thread is in. Its base is 0 outside. */
struct open_call {
  struct frame frame;
  const char *name;
};

struct sample {
  uint64_t time;
  int64_t weight;
  int state, depth, has_counts;
  int64_t counts[MOST_EVENTS];
  uint64_t frames[DEEPEST_STACK + 1];
};

static inline size_t size_of_sample(const struct sample *sample) {
  return offsetof(struct sample, frames) + (size_t)sample->depth * sizeof *sample->frames;
}

enum { RING_SIZE = 128 << 10, SIGNAL_STACK_SIZE = 256 << 10 };

/* What the watcher knows of a thread. */
struct watched {
  int schedstat, syscall;
  /* At the last look: the time, and the thread's time on the processor and waiting for it. */
  uint64_t time;
  int64_t cpu, queued;
  /* The time off the processor that no sample has yet. */
  int64_t unsampled, unwritten_queued, unwritten_blocked;
  /* How long before its birth the last look was. Its first sample may stand for that time too. */
  int64_t head_start;
  /* For how many looks it has not stirred in its sleep. */
  int looks_asleep;
  int64_t latest_stack;
  int is_announced, has_cores;
};

/* It is mapped, so that only what is used takes memory. */
struct sampled {
  struct sampled *next;
  int64_t number;
  pid_t id;
  uint64_t born, died;
  /* The room for its stack, and the lowest address of that which is known to be mapped. */
  struct bounds stack;
  uintptr_t mapped_from;
  const struct open_call *call;
  int event, has_timer, has_signal_stack;
  timer_t timer;
  struct counters counters;
  struct counts counts;
  /* The time on the processor that samples have accounted for, and the part of that in the kernel. */
  int64_t sampled_cpu, sampled_kernel;
  /* How far the ticks are towards the next that takes a sample. */
  int tick_credit;
  /* No sample is taken before then. */
  uint64_t rests_until;
  struct watched watched;
  struct unwinder unwinder;
  struct python_thread in_python;
  struct python_reader python;
  struct sample taking;
  uint64_t written, read;
  char ring[RING_SIZE];
  char signal_stack[SIGNAL_STACK_SIZE];
};

static struct {
  int source, has_safe_timers;
  /* In nanoseconds. */
  int64_t tick, period, event_period;
  /* In a second. */
  int ticks, sampled_ticks;
  uintptr_t page_size;
} sampler;

/* NULL unless the calling thread is being sampled. */
static inline struct sampled *own_sampled(void) {
  const struct life *life = hooks.own_life();
  return life ? __atomic_load_n(&life->sampled, __ATOMIC_ACQUIRE) : NULL;
}

/* The part of a thread's stack that can be read from `sp` on. It is empty if the thread is on another stack.
 * Other mappings may lie in the room of an unlimited stack, but never without a hole above them. */
static struct bounds readable_stack(struct sampled *thread, uintptr_t sp) {
  uintptr_t low = (sp - RED_ZONE) / sampler.page_size * sampler.page_size, mapped = thread->mapped_from;
  if (!is_within(thread->stack, low) || !is_within(thread->stack, sp)) return (struct bounds){0, 0};
  uintptr_t top = thread->stack.high;
  if (low < mapped && syscall(SYS_msync, low, top - low, MS_ASYNC) != 0) return (struct bounds){0, 0};
  if (low < mapped) thread->mapped_from = low;
  return (struct bounds){low, top};
}

/* Within an MPI call, the stack ends with that call. One that cannot be followed to its start says so. */
static void take_stack(struct sampled *thread, struct unwinder *unwinder, struct python_reader *python,
                       struct cursor at, struct sample *sample) {
  struct walk walk = {.frames = sample->frames, .outcome = LOST};
  const struct open_call *call = thread->call;
  if (call && call->frame.base > at.sp) {
    walk.frames[walk.depth++] = named_frame(call->name);
    at = caller_of(&call->frame);
  }
  walk.bounds = readable_stack(thread, at.sp);
  walk.may_search = walk.bounds.high != 0;
  if (begin_walk()) {
    unwind(unwinder, &walk, at);
    add_python_to_sample(python, &thread->in_python, &walk);
  } else {
    walk.frames[walk.depth++] = at.pc | UNPLACED;
  }
  end_walk();
  if (walk.outcome != OUTERMOST) walk.frames[walk.depth++] = named_frame(UNKNOWN_FUNCTION);
  sample->depth = walk.depth;
}

/* Returns 0 if the watcher is too far behind. */
static int put_in_ring(struct sampled *thread, const struct sample *sample) {
  size_t size = size_of_sample(sample), at = thread->written % RING_SIZE;
  if (thread->written + size - __atomic_load_n(&thread->read, __ATOMIC_ACQUIRE) > RING_SIZE) return 0;
  size_t first = size < RING_SIZE - at ? size : RING_SIZE - at;
  memcpy(thread->ring + at, sample, first);
  memcpy(thread->ring, (const char *)sample + first, size - first);
  __atomic_store_n(&thread->written, thread->written + size, __ATOMIC_RELEASE);
  return 1;
}

static void copy_from_ring(const struct sampled *thread, struct sample *sample, size_t size) {
  size_t at = thread->read % RING_SIZE, first = size < RING_SIZE - at ? size : RING_SIZE - at;
  memcpy(sample, thread->ring + at, first);
  memcpy((char *)sample + first, thread->ring, size - first);
}

/* Returns 0 if it is empty. */
static int take_from_ring(struct sampled *thread, struct sample *sample) {
  if (thread->read == __atomic_load_n(&thread->written, __ATOMIC_ACQUIRE)) return 0;
  copy_from_ring(thread, sample, offsetof(struct sample, frames));
  copy_from_ring(thread, sample, size_of_sample(sample));
  __atomic_store_n(&thread->read, thread->read + size_of_sample(sample), __ATOMIC_RELEASE);
  return 1;
}

/* A tick between the two readings makes it too low, and the next sample makes up for that. */
static int64_t kernel_time(pid_t thread) {
  int64_t all = (int64_t)clock_time(cpu_clock(thread, ALL_TICKS));
  return all - (int64_t)clock_time(cpu_clock(thread, USER_TICKS));
}

static int is_sampled_tick(struct sampled *thread) {
  thread->tick_credit += sampler.sampled_ticks;
  if (thread->tick_credit < sampler.ticks) return 0;
  thread->tick_credit -= sampler.ticks;
  return 1;
}

static int64_t at_most(int64_t value, int64_t most) { return value < most ? value : most; }

/* A sample stands for the thread's time on the processor since the last one. If the kernel has had ticks meanwhile,
 * the thread is just back from there, and the sample stands for those. */
static void take_sample(struct sampled *thread, int is_tick, const ucontext_t *context) {
  enum { MOST_PERIODS = 4, REST_PER_COST = 10 };
  struct sample *sample = &thread->taking;
  if ((sample->time = now()) < thread->rests_until) return;
  int64_t in_kernel = kernel_time(thread->id) - thread->sampled_kernel;
  int was_in_kernel = in_kernel >= sampler.tick / 2;
  if (was_in_kernel && !thread->has_timer) {
    /* Nothing tells where that was. */
    thread->sampled_kernel += in_kernel;
    thread->sampled_cpu += in_kernel;
    was_in_kernel = 0;
  }
  if (!was_in_kernel && is_tick && !is_sampled_tick(thread)) return;
  int64_t unsampled = was_in_kernel ? in_kernel : (int64_t)clock_time(CLOCK_THREAD_CPUTIME_ID) - thread->sampled_cpu;
  if (unsampled <= 0) return;
  sample->state = was_in_kernel ? STATE_KERNEL : STATE_RUNNING;
  /* After a time in which the signal was blocked, this place must not get all of it. */
  sample->weight = was_in_kernel ? unsampled : at_most(unsampled, MOST_PERIODS * (sampler.period + sampler.tick));
  sample->has_counts = count_since(&thread->counters, &thread->counts, sample->counts);
  take_stack(thread, &thread->unwinder, &thread->python, cursor_of(context), sample);
  /* Deep stacks at a high rate would leave the program no time. The cost may also be that of a lost core. */
  thread->rests_until = sample->time + (uint64_t)at_most(REST_PER_COST * (int64_t)(now() - sample->time), 2 * sampler.tick);
  if (!put_in_ring(thread, sample)) return;
  thread->sampled_cpu += unsampled;
  if (was_in_kernel) thread->sampled_kernel += unsampled;
}

static void pass_to_program(int number, siginfo_t *info, void *context) {
  struct sigaction action = hooks.programs_action;
  if (!program_handles_signal()) return;
  if (action.sa_flags & SA_RESETHAND) hooks.programs_action.sa_handler = SIG_DFL;
  action.sa_flags & SA_SIGINFO ? action.sa_sigaction(number, info, context) : action.sa_handler(number);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int is_tick = info->si_code == SI_TIMER && info->si_value.sival_ptr == &sampler;
  /* A socket's urgent data comes with another code. */
  if (!is_tick && info->si_code != POLL_IN) return pass_to_program(number, info, context);
  int programs_errno = errno;
  struct sampled *thread = own_sampled();
  if (thread) take_sample(thread, is_tick, context);
  errno = programs_errno;
}

static int open_sampling_event(pid_t thread) {
  struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK,
                                  .sample_period = (uint64_t)sampler.event_period, .exclude_kernel = 1, .exclude_hv = 1};
  return open_event(&event, thread, -1);
}

static void start_signals(struct sampled *thread) {
  if (sampler.source == SOURCE_PERF_EVENT && (thread->event = open_sampling_event(thread->id)) >= 0) {
    fcntl(thread->event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, thread->id});
    fcntl(thread->event, F_SETSIG, SAMPLE_SIGNAL);
    fcntl(thread->event, F_SETFL, O_ASYNC);
  }
  struct sigevent notice = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL, .sigev_value.sival_ptr = &sampler};
  notice._sigev_un._tid = thread->id;
  /* Well below a tick, so that it fires at each. */
  struct timespec often = {0, sampler.tick / 16};
  thread->has_timer =
      sampler.has_safe_timers && timer_create(cpu_clock(thread->id, EXACT_CPU), &notice, &thread->timer) == 0;
  if (thread->has_timer) timer_settime(thread->timer, 0, &(struct itimerspec){often, often}, NULL);
}

static void stop_signals(struct sampled *thread) {
  if (thread->has_timer) timer_delete(thread->timer);
  /* A forked child may keep the event open. */
  if (thread->event >= 0) fcntl(thread->event, F_SETFL, 0);
  close_if_open(thread->event);
  thread->has_timer = 0;
  thread->event = -1;
}

/* Older kernels send a CPU timer's signal at once, and so could interrupt a system call that is about to block. */
static int has_safe_timers(void) {
  struct utsname system;
  int major, minor;
  if (uname(&system) != 0 || sscanf(system.release, "%d.%d", &major, &minor) != 2) return 0;
  return major > SAFE_TIMERS_MAJOR || (major == SAFE_TIMERS_MAJOR && minor >= SAFE_TIMERS_MINOR);
}

/* The ticks come anyway, so their samples cost least; in a virtual machine, a third of the perf event's. But they
 * are few, and may keep step with the program. So the event takes at least three eighths of the rate. */
static void choose_sources(void) {
  struct timespec tick;
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  sampler.tick = tick.tv_nsec;
  sampler.ticks = (int)((SECOND + sampler.tick / 2) / sampler.tick);
  sampler.page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
  sampler.period = sampler.event_period = SECOND / settings.rate;
  sampler.has_safe_timers = has_safe_timers();
  int trial = open_sampling_event(0);
  close_if_open(trial);
  sampler.source = trial >= 0 ? SOURCE_PERF_EVENT : sampler.has_safe_timers ? SOURCE_CPU_TIMER : SOURCE_NONE;
  if (!sampler.has_safe_timers) return;
  sampler.sampled_ticks = (int)at_most(trial >= 0 ? settings.rate * 5 / 8 : settings.rate, sampler.ticks);
  if (trial >= 0) sampler.event_period = SECOND / (settings.rate - sampler.sampled_ticks);
}

static void take_over_signal(void) {
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  /* Also the C library's own, which `sigfillset` leaves out: a thread must not be cancelled in the handler. */
  memset(&action.sa_mask, 0xFF, sizeof action.sa_mask);
  sigaction(SAMPLE_SIGNAL, &action, &hooks.programs_action);
  hooks.process = getpid();
  hooks.has_signal = 1;
}
