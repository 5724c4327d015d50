/* The few requests that need special care. */
#include <search.h>

enum mark {
  /* Only then does its status say whether it was cancelled: that of a send may be left as it was. */
  ASKED_TO_CANCEL,
  /* Asking for its status would call a function of the program's. */
  GENERALIZED,
  /* In a replay: a persistent one that is active, and one that no cancel may end. */
  STARTED,
  MUST_ARRIVE,
  MARKS
};

static void *marked[MARKS];
static pthread_mutex_t marks_lock = PTHREAD_MUTEX_INITIALIZER;

static int compare_handles(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void mark(enum mark kind, const MPI_Request *request) {
  pthread_mutex_lock(&marks_lock);
  if (request) tsearch((void *)(intptr_t)*request, &marked[kind], compare_handles);
  pthread_mutex_unlock(&marks_lock);
}

static inline int has_mark(enum mark kind, MPI_Request request) {
  if (!__atomic_load_n(&marked[kind], __ATOMIC_RELAXED)) return 0;
  pthread_mutex_lock(&marks_lock);
  int is_marked = tfind((void *)(intptr_t)request, &marked[kind], compare_handles) != NULL;
  pthread_mutex_unlock(&marks_lock);
  return is_marked;
}

/* For a request that has ended, since MPI uses its handle again. */
static inline void unmark(MPI_Request request) {
  for (enum mark kind = 0; kind < MARKS; kind++) {
    if (!has_mark(kind, request)) continue;
    pthread_mutex_lock(&marks_lock);
    tdelete((void *)(intptr_t)request, &marked[kind], compare_handles);
    pthread_mutex_unlock(&marks_lock);
  }
}
