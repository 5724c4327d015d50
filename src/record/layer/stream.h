/* One file of records per thread; docs/stored.md describes it. The file is mapped, so what was
 * written survives any kind of death, and a thread holds only one segment in memory. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

enum { FORMAT_VERSION = 2, FIRST_SEGMENT = 128 << 10, LARGEST_SEGMENT = 1 << 20 };
/* Room for two of the longest records: when no further segment can be had, one more is made and dropped. */
enum { RESERVE = 32 << 10 };

/* The failed polls that no record has yet. */
struct unwritten {
  uint64_t site_from_1; /* That of the latest, or 0 if there are none. */
  uint64_t count, time, end;
};

/* What a thread waits for in its open call, or has polled for since its last record. Only the last is ever needed. */
enum { FILTER_BITS = 384 };
struct awaited {
  /* A source or a tag that varied between probes counts as any. */
  struct probed {
    int32_t communicator_from_1, source, tag;
  } probed;
  /* A Bloom filter of the requests' handles. */
  uint8_t requests[FILTER_BITS / 8];
};

struct header {
  char magic[12];
  uint32_t version, rank, ranks, thread;
  uint32_t failure; /* The errno that stopped the recording. */
  int64_t epoch;    /* Nanoseconds since 1970 when the clock was 0. */
  uint64_t failed_polls;
  char polling[16]; /* The call that has been polling in vain since the last record. */
  char host[64];
  uint64_t job;
  struct unwritten unwritten;
  uint32_t holds_samples;
  uint32_t sampled_thread; /* This thread's number in the file of samples, or 0. */
  uint64_t waits_since;    /* When the call began that it is in, or 0. */
  int64_t departure;       /* Where it left a replay: the number of the call that was expected plus 1, or -1. */
  uint32_t is_past_script;
  struct awaited awaited;
};

struct stream {
  struct header *header;
  uint8_t *segment, *record, *at;
  size_t size;
  off_t offset;
  int file;
  uint64_t time; /* The last that was written. */
};

static inline uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
  return hash ^ hash >> 32;
}

enum { SECOND = 1000000000 };

static inline uint64_t clock_time(clockid_t clock) {
  struct timespec time = {0, 0};
  clock_gettime(clock, &time);
  return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t now(void) { return clock_time(CLOCK_MONOTONIC); }

/* A reading that was interrupted comes out too low. */
static int64_t clock_epoch(void) {
  int64_t best = INT64_MIN;
  for (int i = 0; i < 3; i++) {
    int64_t wall = (int64_t)clock_time(CLOCK_REALTIME), epoch = wall - (int64_t)now();
    if (epoch > best) best = epoch;
  }
  return best;
}

/* Space is reserved first: on a full disk, writing to a mapping would kill the program. */
static void *map(int file, off_t offset, size_t size) {
  struct rlimit limit;
  int is_too_large = getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)offset + size > limit.rlim_cur;
  do {
    errno = is_too_large ? EFBIG : posix_fallocate(file, offset, (off_t)size);
  } while (errno == EINTR);
  void *mapping = errno ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
  return mapping == MAP_FAILED ? NULL : mapping;
}

static void stream_close(struct stream *stream) {
  if (stream->segment) munmap(stream->segment, stream->size);
  if (stream->header) munmap(stream->header, sizeof *stream->header);
  if (stream->file >= 0) close(stream->file);
}

/* Returns 0, or an errno. */
static int stream_open(struct stream *stream, const char *path, struct header header) {
  stream->file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  stream->size = FIRST_SEGMENT;
  if (stream->file < 0 || !(stream->header = map(stream->file, 0, sizeof *stream->header))) return errno;
  /* The lock tells readers that the file is still growing. */
  flock(stream->file, LOCK_EX | LOCK_NB);
  header.version = FORMAT_VERSION;
  header.epoch = clock_epoch();
  gethostname(header.host, sizeof header.host - 1);
  memcpy(header.magic, "ranklens-rec", sizeof header.magic);
  *stream->header = header;
  if (!(stream->segment = map(stream->file, 0, stream->size))) return (int)(stream->header->failure = errno);
  stream->at = stream->segment + sizeof header;
  return 0;
}

static __attribute__((noinline)) void next_segment(struct stream *stream) {
  off_t position = stream->offset + (stream->at - stream->segment);
  off_t offset = position - position % sysconf(_SC_PAGESIZE);
  size_t size = stream->size < LARGEST_SEGMENT ? 2 * stream->size : stream->size;
  uint8_t *segment = stream->header->failure ? NULL : map(stream->file, offset, size);
  if (segment) {
    munmap(stream->segment, stream->size);
    stream->segment = segment;
    stream->at = segment + (position - offset);
    stream->size = size;
    stream->offset = offset;
  } else if (!stream->header->failure) {
    stream->header->failure = errno;
    const char *what = stream->header->holds_samples ? "sampled" : "recorded";
    fprintf(stderr, "ranklens: rank %u is no longer %s: %s\n", stream->header->rank, what, strerror(errno));
  }
}

static inline void begin_record(struct stream *stream) {
  if (stream->segment + stream->size - stream->at < RESERVE) next_segment(stream);
  stream->record = stream->at++;
}

/* The tag comes last, so that no reader sees half a record. */
static inline void end_record(struct stream *stream, uint8_t tag) {
  if (stream->header->failure) {
    stream->at = stream->record;
  } else {
    __atomic_store_n(stream->record, tag, __ATOMIC_RELEASE);
  }
}

static inline void put_number(struct stream *stream, int64_t number) {
  uint64_t bits = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
  uint8_t *at = stream->at;
  for (; bits >= 0x80; bits >>= 7) *at++ = (uint8_t)(bits | 0x80);
  *at++ = (uint8_t)bits;
  stream->at = at;
}

/* Times are written as the step from the last one. */
static inline int64_t elapsed(struct stream *stream, uint64_t time) {
  int64_t step = (int64_t)(time - stream->time);
  stream->time = time;
  return step;
}

static void put_text(struct stream *stream, const char *text) {
  size_t length = strnlen(text, PATH_MAX);
  put_number(stream, (int64_t)length);
  memcpy(stream->at, text, length);
  stream->at += length;
}

static inline void put_record(struct stream *stream, uint8_t tag, const int64_t *numbers, size_t count) {
  begin_record(stream);
  for (size_t i = 0; i < count; i++) put_number(stream, numbers[i]);
  end_record(stream, tag);
}

#define RECORD(stream, tag, ...) \
  put_record(stream, tag, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
