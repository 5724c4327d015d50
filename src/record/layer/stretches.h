/* What a thread used between two MPI calls. Nobody knows at its start whether a stretch will be long, and a reading
 * costs more than a call. So one is taken at any start or end of a call, unless the last is still fresh. */

/* All in nanoseconds. */
enum {
  /* No shorter stretch is written. */
  FRESH_READING = 40000,
  /* A thread that was not switched out has run all the time, so one system call tells what three more would.
   * Those are still made after a stretch this long, and this often. */
  LONG_STRETCH = 500000,
  FULL_READING_PERIOD = 10000000,
};

/* After so many bytes, all readings are full for a while. They may be MPI's own, as over TCP, and no stretch's. */
enum { MANY_BYTES = 16 << 10 };

struct reading {
  uint64_t time;
  int64_t cpu, queued, bytes_read, bytes_written;
  long sleeps, preemptions, minor_faults, major_faults, blocks;
};

struct meter {
  uint64_t fresh_until;
  /* When the last call ended, and the last full reading was taken. */
  uint64_t left, fully_read;
  uint64_t moves_bytes_until;
  struct reading last;
  /* The time up to the last reading that asked the kernel, or 0 if the thread had a switch or a page fault in it. */
  uint64_t quiet_time;
  int schedstat, io;
  /* What we have read ourselves, and the kernel counts with the thread's own. */
  int64_t own_bytes;
  struct counters *counters;
  struct counts counts;
};

/* Its reading never gets old. */
#define METER_OFF ((struct meter){.fresh_until = UINT64_MAX, .schedstat = -1, .io = -1})

static void read_fully(struct meter *meter, struct reading *reading) {
  uint64_t bytes[2];
  long length;
  reading->cpu = (int64_t)clock_time(CLOCK_THREAD_CPUTIME_ID);
  reading->queued = time_queued(meter->schedstat, &length);
  meter->own_bytes += length;
  if (read_numbers(meter->io, bytes, 2, &length) == 2) {
    int64_t before = reading->bytes_read + reading->bytes_written;
    int64_t read = (int64_t)bytes[0] - meter->own_bytes - (meter->counters ? meter->counters->bytes_read : 0);
    /* A sample may have read the counters just now. */
    if (read > reading->bytes_read) reading->bytes_read = read;
    reading->bytes_written = (int64_t)bytes[1];
    if (reading->bytes_read + reading->bytes_written - before >= MANY_BYTES) {
      meter->moves_bytes_until = reading->time + 2 * FULL_READING_PERIOD;
    }
  }
  meter->own_bytes += length;
  meter->fully_read = reading->time;
}

/* A turn of a steady loop that takes as long as the quiet one before has no time for anything worth a system call. */
static int is_as_before(const struct meter *meter, uint64_t passed) {
  enum { PARTS = 10 };
  return (uint64_t)llabs((int64_t)(passed - meter->quiet_time)) < passed / PARTS;
}

static struct reading read_meter(struct meter *meter, uint64_t time) {
  const struct reading *last = &meter->last;
  uint64_t passed = time - last->time;
  struct reading reading = *last;
  reading.time = time;
  reading.cpu += (int64_t)passed;
  int is_due = passed >= LONG_STRETCH || time - meter->fully_read >= FULL_READING_PERIOD || time < meter->moves_bytes_until;
  struct rusage usage;
  if ((!is_due && is_as_before(meter, passed)) || getrusage(RUSAGE_THREAD, &usage) != 0) return reading;
  reading.sleeps = usage.ru_nvcsw;
  reading.preemptions = usage.ru_nivcsw;
  reading.minor_faults = usage.ru_minflt;
  reading.major_faults = usage.ru_majflt;
  reading.blocks = usage.ru_inblock + usage.ru_oublock;
  int is_eventful = reading.sleeps != last->sleeps || reading.preemptions != last->preemptions || reading.blocks != last->blocks;
  meter->quiet_time = is_eventful || reading.minor_faults != last->minor_faults ? 0 : passed;
  if (is_due || is_eventful) read_fully(meter, &reading);
  return reading;
}

static void write_stretch(const struct meter *meter, struct stream *stream, const struct reading *end) {
  const struct reading *start = &meter->last;
  int64_t off_cpu = (int64_t)(end->time - start->time) - (end->cpu - start->cpu);
  RECORD(stream, TAG_STRETCH, (int64_t)(meter->left - stream->time), (int64_t)(end->time - meter->left), off_cpu,
         end->queued < 0 ? -1 : end->queued - start->queued, end->sleeps - start->sleeps,
         end->preemptions - start->preemptions, end->minor_faults - start->minor_faults,
         end->major_faults - start->major_faults, end->bytes_read - start->bytes_read,
         end->bytes_written - start->bytes_written);
}

/* `stream` is NULL unless a stretch ends here. */
static __attribute__((noinline)) void renew_reading(struct meter *meter, struct stream *stream, uint64_t time) {
  int programs_errno = errno;
  int64_t counted[MOST_EVENTS];
  int has_counts = meter->counters && count_since(meter->counters, &meter->counts, counted);
  struct reading reading = read_meter(meter, time);
  if (stream && time - meter->left >= FRESH_READING) {
    write_stretch(meter, stream, &reading);
    if (has_counts) write_counts(stream, counted);
  }
  meter->last = reading;
  meter->fresh_until = time + FRESH_READING;
  errno = programs_errno;
}

static inline void end_stretch(struct meter *meter, struct stream *stream, uint64_t time) {
  if (time >= meter->fresh_until) renew_reading(meter, stream, time);
}

/* Returns whether it took a reading. */
static inline int begin_stretch(struct meter *meter, uint64_t time) {
  int is_due = time >= meter->fresh_until;
  if (is_due) renew_reading(meter, NULL, time);
  meter->left = time;
  return is_due;
}

static void stop_meter(struct meter *meter) {
  close_if_open(meter->schedstat);
  close_if_open(meter->io);
  *meter = METER_OFF;
}

/* For the calling thread. */
static void start_meter(struct meter *meter, struct counters *counters) {
  meter->schedstat = open_of_thread(thread_id(), "schedstat");
  meter->io = open_of_thread(thread_id(), "io");
  meter->counters = counters;
  meter->fresh_until = 0;
  begin_stretch(meter, now());
}
