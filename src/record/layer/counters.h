/* The counters of the processor and the kernel. Those of a thread are one group, read by one system call. */
#include <linux/perf_event.h>

static struct {
  int count;
  struct perf_event_attr all[MOST_EVENTS];
} events;

struct counters {
  int count, files[MOST_EVENTS];
  /* The kernel counts these with what the thread reads. */
  int64_t bytes_read;
};

/* As the kernel gives it. */
struct counts {
  uint64_t count, enabled, running, values[MOST_EVENTS];
};

static int open_event(struct perf_event_attr *event, pid_t thread, int group) {
  event->size = sizeof *event;
  return set_aside((int)syscall(SYS_perf_event_open, event, thread, -1, group, PERF_FLAG_FD_CLOEXEC));
}

static void close_counters(struct counters *counters) {
  while (counters->count) close(counters->files[--counters->count]);
}

static int add_counter(struct counters *counters, struct perf_event_attr *event, pid_t thread) {
  int file = open_event(event, thread, counters->count ? counters->files[0] : -1);
  if (file >= 0) counters->files[counters->count++] = file;
  return file >= 0;
}

/* A thread gets all or none. */
static void open_counters(struct counters *counters, pid_t thread) {
  for (int i = 0; i < events.count; i++) {
    if (!add_counter(counters, &events.all[i], thread)) return close_counters(counters);
  }
}

/* Keeps those of the wanted events that the machine can count together, and says which those are. */
static void choose_events(struct stream *stream) {
  struct counters trial = {0};
  char *wanted = strdup(settings.events), *rest = wanted, *name;
  while ((name = strsep(&rest, ",")) && rest && events.count < MOST_EVENTS) {
    struct perf_event_attr event = {
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_hv = 1};
    event.type = (uint32_t)strtoul(rest, &rest, 10);
    event.config = strtoull(rest + 1, &rest, 10);
    event.exclude_kernel = strtoul(rest + 1, &rest, 10) == 0;
    rest += *rest == ',';
    int is_counted = add_counter(&trial, &event, 0);
    if (is_counted) events.all[events.count++] = event;
    write_setup(stream, is_counted ? SETUP_EVENT : SETUP_MISSING_EVENT, name);
  }
  close_counters(&trial);
  free(wanted);
}

/* Gives what was counted since `before`, and renews that. Returns 0 if nothing could be counted meanwhile. */
static int count_since(struct counters *counters, struct counts *before, int64_t *values) {
  struct counts read;
  long size = counters->count ? syscall(SYS_read, counters->files[0], &read, sizeof read) : 0;
  if (size <= 0) return 0;
  __atomic_add_fetch(&counters->bytes_read, size, __ATOMIC_RELAXED);
  uint64_t enabled = read.enabled - before->enabled, running = read.running - before->running;
  for (int i = 0; i < counters->count && running; i++) {
    /* Where more are wanted than the processor has, they take turns. */
    values[i] = (int64_t)((double)(read.values[i] - before->values[i]) * ((double)enabled / (double)running) + 0.5);
  }
  *before = read;
  return running != 0;
}

static void write_counts(struct stream *stream, const int64_t *values) {
  begin_record(stream);
  put_number(stream, events.count);
  for (int i = 0; i < events.count; i++) put_number(stream, values[i]);
  end_record(stream, TAG_COUNTS);
}
