/* The requests that a replay must know more of. The source of a receive cannot be changed once it is made, so another
 * receive then stands in for it: at each start of a persistent one, and where a lenient script has forced one in vain. */

/* As the program asked for it. */
struct receive {
  void *buffer;
  MPI_Count count;
  MPI_Datatype type;
  int from, wanted;
  MPI_Comm comm;
};

struct kept {
  MPI_Request handle, stand_in;
  int is_persistent, is_receive;
  struct receive receive;
  /* While a lenient script forces it: its lane, and since when it has been asked for. */
  struct lane *lane;
  uint64_t asked_since;
};

static void *kept_requests;

static int compare_kept(const void *a, const void *b) {
  const struct kept *first = a, *second = b;
  return compare_handles((void *)(intptr_t)first->handle, (void *)(intptr_t)second->handle);
}

/* NULL for a request that needs no care. */
static inline struct kept *kept_for(MPI_Request handle) {
  if (!__atomic_load_n(&kept_requests, __ATOMIC_RELAXED)) return NULL;
  pthread_mutex_lock(&marks_lock);
  struct kept **found = tfind(&(struct kept){.handle = handle}, &kept_requests, compare_kept);
  struct kept *kept = found ? *found : NULL;
  pthread_mutex_unlock(&marks_lock);
  return kept;
}

/* `receive` may be NULL. The program may free its datatype, and go on using the request. */
static struct kept *keep_request(MPI_Request handle, int is_persistent, const struct receive *receive) {
  struct kept *kept = malloc(sizeof *kept);
  if (!kept) die("a replay", strerror(ENOMEM));
  *kept = (struct kept){handle, MPI_REQUEST_NULL, is_persistent};
  if (receive && receive->count <= INT_MAX) {
    kept->receive = *receive;
    kept->is_receive = PMPI_Type_dup(receive->type, &kept->receive.type) == MPI_SUCCESS;
  }
  pthread_mutex_lock(&marks_lock);
  tsearch(kept, &kept_requests, compare_kept);
  pthread_mutex_unlock(&marks_lock);
  return kept;
}

static void drop_kept(struct kept *kept) {
  if (!kept) return;
  if (kept->stand_in != MPI_REQUEST_NULL) library.free(&kept->stand_in);
  if (kept->is_receive) PMPI_Type_free(&kept->receive.type);
  pthread_mutex_lock(&marks_lock);
  tdelete(kept, &kept_requests, compare_kept);
  pthread_mutex_unlock(&marks_lock);
  free(kept);
}

static int post_stand_in(struct kept *kept, int from, int wanted, MPI_Comm comm) {
  const struct receive *own = &kept->receive;
  return library.receive(own->buffer, (int)own->count, own->type, from, wanted, comm, &kept->stand_in);
}

/* Where the request is that MPI is to see. */
static inline MPI_Request *acting_for(MPI_Request *request) {
  struct kept *kept = kept_for(*request);
  return kept && kept->stand_in != MPI_REQUEST_NULL ? &kept->stand_in : request;
}

/* For a request that MPI has reset where it was shown. */
static void end_request(MPI_Request *request) {
  struct kept *kept = kept_for(*request);
  int has_stand_in = kept && kept->stand_in != MPI_REQUEST_NULL;
  if (kept) kept->stand_in = MPI_REQUEST_NULL, kept->lane = NULL;
  if (kept && kept->is_persistent) return;
  if (has_stand_in) library.free(request);
  drop_kept(kept);
  *request = MPI_REQUEST_NULL;
}

static int is_active(MPI_Request request) {
  const struct kept *kept = request == MPI_REQUEST_NULL ? NULL : kept_for(request);
  return request != MPI_REQUEST_NULL && (!kept || !kept->is_persistent || has_mark(STARTED, request));
}

/* Lets a receive take what has come, if what it was forced to take does not. Returns whether it is still forced. */
static int reconsider(MPI_Request *request) {
  struct kept *kept = kept_for(*request);
  if (!kept || !kept->lane) return 0;
  MPI_Request *acting = acting_for(request);
  const struct receive *own = &kept->receive;
  if (!kept->asked_since) kept->asked_since = now();
  if (is_complete(*acting)) return kept->lane = NULL, 0;
  if (!is_past_patience(kept->asked_since) || !has_arrived(own->comm, own->from, own->wanted)) return 1;
  if (cancel_at_once(*acting)) {
    if (acting != request) library.free(acting);
    post_stand_in(kept, own->from, own->wanted, own->comm);
    release_lane(kept->lane);
  }
  return kept->lane = NULL, 0;
}
