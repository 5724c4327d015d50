/* What the kernel tells of a thread, through files that stay open. */

/* Moves a descriptor out of the way of the program, which expects the lowest free numbers, and needs low ones
 * for `select`. Only the upper half of all is used. Returns -1 if none is free. */
static int set_aside(int file) {
  struct rlimit limit;
  if (file < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0) return file;
  enum { BEYOND_SELECT = 1024 };
  int moved = fcntl(file, F_DUPFD_CLOEXEC, limit.rlim_cur / 2 < BEYOND_SELECT ? (int)limit.rlim_cur / 2 : BEYOND_SELECT);
  close(file);
  return moved;
}

static void close_if_open(int file) {
  if (file >= 0) close(file);
}

static int open_of_thread(pid_t thread, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/self/task/%d/%s", (int)thread, name);
  return set_aside(open(path, O_RDONLY | O_CLOEXEC));
}

enum { LONGEST_KERNEL_TEXT = 256 };

/* Reads the numbers of a file, whatever stands between them, and returns how many there are. `length` may be NULL.
 * The bare system call is no point of cancellation, and no other tool's wrapper sees it. */
static int read_numbers(int file, uint64_t *numbers, int most, long *length) {
  char text[LONGEST_KERNEL_TEXT], *at = text;
  long size = file < 0 ? 0 : syscall(SYS_pread64, file, text, sizeof text - 1, 0);
  text[size < 0 ? 0 : size] = 0;
  if (length) *length = size < 0 ? 0 : size;
  int count = 0;
  while (count < most && *(at += strcspn(at, "0123456789"))) numbers[count++] = strtoull(at, &at, 0);
  return count;
}

/* The nanoseconds that a thread has waited for a core, from its `schedstat`, or -1. */
static int64_t time_queued(int schedstat, long *length) {
  uint64_t numbers[2];
  /* A kernel that does not keep the figures gives zeros. */
  return read_numbers(schedstat, numbers, 2, length) == 2 && numbers[0] ? (int64_t)numbers[1] : -1;
}

/* The kinds of a thread's CPU clocks. The first two count the kernel's ticks. */
enum cpu_clock { ALL_TICKS, USER_TICKS, EXACT_CPU };

/* Linux's own encoding, which the C library uses for the exact clock. */
static clockid_t cpu_clock(pid_t thread, enum cpu_clock kind) {
  enum { OF_THREAD = 4 };
  return (clockid_t)(~(unsigned)thread << 3 | OF_THREAD | kind);
}
