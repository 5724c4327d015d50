/* The persistent requests of a replay. Their source cannot be changed, so a plain receive stands in for a start. */

struct persistent {
  MPI_Request handle, stand_in;
  /* The rest is for a receive. */
  int is_receive;
  void *buffer;
  int count;
  MPI_Datatype type;
  int from, wanted;
  MPI_Comm comm;
};

static void *persistents;

static int compare_persistents(const void *a, const void *b) {
  const struct persistent *first = a, *second = b;
  return compare_handles((void *)(intptr_t)first->handle, (void *)(intptr_t)second->handle);
}

/* NULL for another kind of request. */
static inline struct persistent *persistent_of(MPI_Request handle) {
  if (!__atomic_load_n(&persistents, __ATOMIC_RELAXED)) return NULL;
  pthread_mutex_lock(&marks_lock);
  struct persistent **found = tfind(&(struct persistent){.handle = handle}, &persistents, compare_persistents);
  struct persistent *persistent = found ? *found : NULL;
  pthread_mutex_unlock(&marks_lock);
  return persistent;
}

static void add_persistent(struct persistent wanted) {
  struct persistent *kept = malloc(sizeof *kept);
  if (!kept) die("a replay", strerror(ENOMEM));
  *kept = wanted;
  kept->stand_in = MPI_REQUEST_NULL;
  pthread_mutex_lock(&marks_lock);
  tsearch(kept, &persistents, compare_persistents);
  pthread_mutex_unlock(&marks_lock);
}

/* The program may free its datatype, and go on using the request. */
static void add_persistent_receive(MPI_Request handle, const void *buffer, MPI_Count count, MPI_Datatype type, int from,
                                   int wanted, MPI_Comm comm) {
  int is_usable = count <= INT_MAX && PMPI_Type_dup(type, &type) == MPI_SUCCESS;
  add_persistent((struct persistent){handle, MPI_REQUEST_NULL, is_usable, (void *)buffer, (int)count, type, from, wanted, comm});
}

static void drop_persistent(struct persistent *persistent) {
  if (!persistent) return;
  if (persistent->stand_in != MPI_REQUEST_NULL) library.free(&persistent->stand_in);
  if (persistent->is_receive) PMPI_Type_free(&persistent->type);
  pthread_mutex_lock(&marks_lock);
  tdelete(persistent, &persistents, compare_persistents);
  pthread_mutex_unlock(&marks_lock);
  free(persistent);
}

/* Where the request is kept that MPI is to see. */
static inline MPI_Request *acting_for(MPI_Request *request) {
  struct persistent *persistent = persistent_of(*request);
  return persistent && persistent->stand_in != MPI_REQUEST_NULL ? &persistent->stand_in : request;
}

static int is_active(MPI_Request request) {
  return request != MPI_REQUEST_NULL && (!persistent_of(request) || has_mark(STARTED, request));
}
