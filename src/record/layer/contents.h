/* Hashes what an operation gives before it begins, and what it takes once it is complete. */

/* MPICH may leave that status empty, so how much has come is not known. */
#ifdef MPICH
enum { HAS_STATUS_OF_ISENDRECV = 0 };
#else
enum { HAS_STATUS_OF_ISENDRECV = 1 };
#endif

struct contents {
  struct buffer given, taken;
  /* Its status tells how much has come. */
  int is_message;
  /* The rest is for one that a request has taken over. */
  MPI_Request request;
  int is_persistent, is_active;
  /* It names the operation in the records, since a handle need not be unique. */
  int64_t ticket;
  int64_t hash_at_start;
  /* The next with the same handle. */
  struct contents *next;
};

static void free_contents(struct contents *contents) {
  if (!contents) return;
  clear_buffer(&contents->given);
  clear_buffer(&contents->taken);
  free(contents->given.pieces);
  free(contents->taken.pieces);
  free(contents);
}

/* Empties those of the thread's call. Without memory for them, the recording stops and this returns 0. */
static int begin_contents(struct thread *thread) {
  if (!thread->contents && !(thread->contents = calloc(1, sizeof *thread->contents))) {
    thread->stream.header->failure = ENOMEM;
    return 0;
  }
  clear_buffer(&thread->contents->given);
  clear_buffer(&thread->contents->taken);
  thread->contents->is_message = 0;
  return 1;
}

static void will_send(struct contents *contents, int to, const void *base, MPI_Count count, MPI_Datatype type) {
  if (to != MPI_PROC_NULL) add_piece(&contents->given, base, 0, 0, count, type);
}

static void will_receive(struct contents *contents, int from, const void *base, MPI_Count count, MPI_Datatype type) {
  if (from != MPI_PROC_NULL) add_piece(&contents->taken, base, 0, 0, count, type);
  contents->is_message = 1;
}

static void write_given(struct thread *thread) {
  const struct buffer *given = &thread->contents->given;
  if (given->size) RECORD(&thread->stream, TAG_GIVEN, hash_of(given, given->size));
}

/* What a truncated message leaves in its buffer is not defined. */
static void write_taken(struct thread *thread, const struct contents *contents, int error, const MPI_Status *status) {
  MPI_Count size = contents->taken.size;
  if (size == 0) return;
  if (contents->is_message) PMPI_Get_elements_x(status, MPI_BYTE, &size);
  RECORD(&thread->stream, TAG_TAKEN, contents->ticket, error ? NOT_HASHED : hash_of(&contents->taken, size));
}

/* The contents that requests have taken over. The lock is held while one is hashed, so that the thread which owns
 * its buffer cannot go on meanwhile. */
static void *awaited;
static pthread_mutex_t awaited_lock = PTHREAD_MUTEX_INITIALIZER;

static int compare_requests(const void *a, const void *b) {
  return compare_handles((void *)(intptr_t)((const struct contents *)a)->request,
                         (void *)(intptr_t)((const struct contents *)b)->request);
}

static void put_awaited(struct contents *contents) {
  struct contents **first = tsearch(contents, &awaited, compare_requests);
  if (!first) return free_contents(contents);
  contents->next = *first == contents ? NULL : *first;
  *first = contents;
}

/* Takes out the list of all with this handle. */
static struct contents *take_awaited(MPI_Request request) {
  struct contents key = {.request = request}, **first = tfind(&key, &awaited, compare_requests);
  struct contents *all = first ? *first : NULL;
  if (all) tdelete(&key, &awaited, compare_requests);
  return all;
}

static void activate_contents(struct thread *thread, struct contents *contents) {
  contents->is_active = contents->taken.size > 0;
  if (!contents->is_active) return;
  contents->ticket = __atomic_add_fetch(&process.tickets, 1, __ATOMIC_RELAXED);
  RECORD(&thread->stream, TAG_TICKET, contents->ticket);
}

static void await_contents(struct thread *thread, MPI_Request request, int is_persistent) {
  struct contents *contents = thread->contents;
  if (!contents->taken.size && !(is_persistent && contents->given.size)) return;
  thread->contents = NULL;
  contents->request = request;
  contents->is_persistent = is_persistent;
  pthread_mutex_lock(&awaited_lock);
  if (!is_persistent) activate_contents(thread, contents);
  put_awaited(contents);
  pthread_mutex_unlock(&awaited_lock);
}

/* Before the start, since a collective in place overwrites what it gives. */
static void will_start(struct thread *thread, int count) {
  pthread_mutex_lock(&awaited_lock);
  for (int i = 0; i < count; i++) {
    struct contents **first = tfind(&(struct contents){.request = thread->requests[i]}, &awaited, compare_requests);
    if (first && (*first)->given.size) (*first)->hash_at_start = hash_of(&(*first)->given, (*first)->given.size);
  }
  pthread_mutex_unlock(&awaited_lock);
}

static void started_contents(struct thread *thread, MPI_Request before, MPI_Request after) {
  pthread_mutex_lock(&awaited_lock);
  for (struct contents *own = take_awaited(before), *next; own; own = next) {
    next = own->next;
    if (own->is_persistent) {
      if (own->given.size) RECORD(&thread->stream, TAG_GIVEN, own->hash_at_start);
      activate_contents(thread, own);
      own->request = after;
    }
    put_awaited(own);
  }
  pthread_mutex_unlock(&awaited_lock);
}

/* Requests that are complete from the start may share a handle, so all of them end here. One that is newer than
 * this call is another thread's, and has only inherited the handle. */
static void end_awaited(struct thread *thread, MPI_Request request, int error, const MPI_Status *status) {
  int is_cancelled = 0;
  if (has_mark(ASKED_TO_CANCEL, request)) PMPI_Test_cancelled(status, &is_cancelled);
  for (struct contents *own = take_awaited(request), *next; own; own = next) {
    next = own->next;
    if (own->is_active && own->ticket <= thread->last_ticket) {
      if (!is_cancelled) write_taken(thread, own, error, status);
      own->is_active = 0;
    }
    own->is_active || own->is_persistent ? put_awaited(own) : free_contents(own);
  }
}

/* Its arguments are those of `completed`. */
static void completed_contents(struct thread *thread, int result, int count, const int *indices,
                               const MPI_Status *statuses) {
  pthread_mutex_lock(&awaited_lock);
  for (int i = 0; i < count && (!indices || indices[i] != MPI_UNDEFINED); i++) {
    int error = result == MPI_ERR_IN_STATUS ? statuses[i].MPI_ERROR : result;
    if (error != MPI_ERR_PENDING) end_awaited(thread, thread->requests[indices ? indices[i] : i], error, &statuses[i]);
  }
  pthread_mutex_unlock(&awaited_lock);
}

/* Even if it is complete, the program may have known that, and used its buffer again. */
static void forget_contents(MPI_Request request) {
  pthread_mutex_lock(&awaited_lock);
  for (struct contents *own = take_awaited(request), *next; own; own = next) {
    next = own->next;
    free_contents(own);
  }
  pthread_mutex_unlock(&awaited_lock);
}
