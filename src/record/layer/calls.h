/* The state of the process and its threads, and the start and end of a call. */
#include <mpi.h>
#include <pthread.h>

struct thread {
  struct stream stream;
  struct sites sites;
  uint64_t time, random;
  int64_t handle;
  int is_inside;
  const char *polling;
  /* Room for copies of requests, and for statuses that the caller ignores. */
  int room;
  MPI_Request *requests;
  MPI_Status *statuses;
};

static struct {
  char *folder;
  int is_recording, rank, ranks, threads;
  int shakes;
  uint64_t seed;
  pthread_key_t key;
} process;

static __thread __attribute__((tls_model("initial-exec"))) struct thread *this_thread;
static struct thread unrecorded = {.is_inside = 1};

static void end_thread(void *state) {
  struct thread *thread = state;
  this_thread = &unrecorded;
  stream_close(&thread->stream);
  free(thread->requests);
  free(thread->statuses);
  free(thread);
}

static __attribute__((noinline)) void start_thread(void) {
  int number = __atomic_fetch_add(&process.threads, 1, __ATOMIC_RELAXED);
  struct thread *thread = calloc(1, sizeof *thread);
  int error = thread ? stream_open(&thread->stream, process.folder, process.rank, process.ranks, number) : ENOMEM;
  this_thread = &unrecorded;
  if (error) {
    fprintf(stderr, "ranklens: rank %d is not recorded in %s: %s\n", process.rank, process.folder, strerror(error));
    if (thread) end_thread(thread);
    return;
  }
  thread->random = process.seed * 1000003u + (uint64_t)process.rank * 1009u + (uint64_t)number;
  pthread_setspecific(process.key, thread);
  this_thread = thread;
}

/* Returns NULL if the call is not to be recorded, as when MPI itself makes it. */
static inline struct thread *begin_call(void) {
  if (!process.is_recording) return NULL;
  if (!this_thread) start_thread();
  struct thread *thread = this_thread;
  if (thread->is_inside || thread->stream.header->failure) return NULL;
  thread->is_inside = 1;
  return thread;
}

static inline int64_t elapsed(struct thread *thread, uint64_t time) {
  int64_t step = (int64_t)(time - thread->time);
  thread->time = time;
  return step;
}

/* `began` is 0 for a call that is yet to begin. */
static inline __attribute__((always_inline)) void enter(struct thread *thread, const char *call, uint64_t began) {
  int64_t site = site_number(&thread->sites, &thread->stream, call);
  RECORD(&thread->stream, TAG_ENTER, site, elapsed(thread, began ? began : now()));
  if (thread->polling) {
    thread->polling = NULL;
    thread->stream.header->polling[0] = 0;
    put_record(&thread->stream, TAG_POLLED, NULL, 0);
  }
}

static inline int leave(struct thread *thread, int result) {
  RECORD(&thread->stream, TAG_LEAVE, elapsed(thread, now()));
  thread->is_inside = 0;
  return result;
}

static inline int poll_failed(struct thread *thread, const char *call) {
  struct header *header = thread->stream.header;
  header->failed_polls++;
  if (thread->polling != call) strncpy(header->polling, thread->polling = call, sizeof header->polling - 1);
  thread->is_inside = 0;
  return MPI_SUCCESS;
}

static void die(const char *message, const char *detail) {
  fprintf(stderr, "ranklens: %s: %s\n", message, detail);
  _exit(1);
}

static void *next_function(void **known, const char *name) {
  void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (!function && !(function = dlsym(RTLD_NEXT, name))) die("the MPI library lacks a function", name);
  __atomic_store_n(known, function, __ATOMIC_RELAXED);
  return function;
}

/* With the handles of two MPIs mixed, the program would crash or compute nonsense. */
static int check_library(struct dl_phdr_info *module, size_t size, void *own) {
  (void)size;
  const char *name = strrchr(module->dlpi_name, '/');
  if (name && (strncmp(name, "/libmpi.so", 10) == 0 || strncmp(name, "/libmpich.so", 12) == 0)) {
    if (*(int *)own) die("the program uses another MPI than the recorder; name its mpicc with --mpicc", name + 1);
    *(int *)own = 1;
  }
  return 0;
}

/* A program built with AddressSanitizer would refuse to start behind a preloaded library. */
__attribute__((no_sanitize_address)) const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static void stop_in_child(void) { process.is_recording = 0; }

static void start_process(void) {
  const char *folder = getenv("RANKLENS_RECORDING"), *shake = getenv("RANKLENS_SHAKE");
  if (process.is_recording || !folder || pthread_key_create(&process.key, end_thread) != 0) return;
  process.folder = strdup(folder);
  process.shakes = shake != NULL;
  process.seed = shake ? strtoull(shake, NULL, 10) : 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &process.rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &process.ranks);
  if (!getenv("RANKLENS_NO_STACKS")) choose_unwinder();
  pthread_atfork(NULL, NULL, stop_in_child);
  process.is_recording = process.folder != NULL;
}
