/* What a call did. It is written as it is seen: all matching is left to the reader. */

enum { ANY = -1, NOBODY = -2, MYSELF = -3, UNKNOWN_COMMUNICATOR = -1, WORLD = 0 };

static int communicator_key = MPI_KEYVAL_INVALID;
static intptr_t communicator_count;
/* A copy of MPI_COMM_SELF whose errors are returned. */
static MPI_Comm forgiving;

static inline int64_t peer(int rank) {
  return rank == MPI_ANY_SOURCE ? ANY : rank == MPI_PROC_NULL ? NOBODY : rank == MPI_ROOT ? MYSELF : rank;
}

static inline int64_t any_tag(int tag) { return tag == MPI_ANY_TAG ? ANY : tag; }

/* MPI calls this for each duplicate, also for one of MPI_Comm_idup that cannot be used yet. */
static int number_duplicate(MPI_Comm parent, int key, void *state, void *number, void *copy, int *is_copied) {
  (void)parent, (void)key, (void)state;
  intptr_t fresh = __atomic_add_fetch(&communicator_count, 1, __ATOMIC_RELAXED);
  if (this_thread && this_thread != &unrecorded) RECORD(&this_thread->stream, TAG_DUPLICATE, fresh, (intptr_t)number);
  *(void **)copy = (void *)fresh;
  *is_copied = 1;
  return MPI_SUCCESS;
}

/* Zeros, with one to spare. Without memory for them, the recording stops and this returns NULL. */
static int *room_for_ranks(struct thread *thread, size_t count) {
  int *ranks = calloc(count + 1, sizeof *ranks);
  if (!ranks) thread->stream.header->failure = ENOMEM;
  return ranks;
}

/* The ranks that a group's members have in another group. The caller frees them. */
static int *ranks_within(struct thread *thread, MPI_Group group, MPI_Group whole, int *size) {
  PMPI_Group_size(group, size);
  int *members = room_for_ranks(thread, 2 * (size_t)*size);
  if (!members) *size = 0;
  for (int i = 0; i < *size; i++) members[*size + i] = i;
  if (*size > 0) PMPI_Group_translate_ranks(group, *size, members + *size, whole, members);
  return members;
}

/* Writes a group's ranks in the world as arithmetic sequences, and frees it. */
static void write_members(struct thread *thread, MPI_Group group, int is_remote) {
  MPI_Group world;
  int size = 0;
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  int *members = ranks_within(thread, group, world, &size);
  for (int first = 0, end; first < size; first = end) {
    int stride = members[first + 1] - members[first];
    for (end = first + 1; end < size && members[end] - members[end - 1] == stride;) end++;
    RECORD(&thread->stream, TAG_MEMBERS, is_remote, members[first], stride, end - first);
  }
  free(members);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
}

static __attribute__((noinline)) int64_t number_communicator(struct thread *thread, MPI_Comm comm, int64_t parent) {
  void *known;
  int is_known = 0, is_inter = 0;
  if (comm == MPI_COMM_NULL) return UNKNOWN_COMMUNICATOR;
  if (PMPI_Comm_get_attr(comm, communicator_key, &known, &is_known) != MPI_SUCCESS) return UNKNOWN_COMMUNICATOR;
  if (is_known) return (intptr_t)known;
  intptr_t number = __atomic_add_fetch(&communicator_count, 1, __ATOMIC_RELAXED);
  PMPI_Comm_set_attr(comm, communicator_key, (void *)number);
  RECORD(&thread->stream, TAG_COMMUNICATOR, number, parent);
  MPI_Group group;
  PMPI_Comm_group(comm, &group);
  write_members(thread, group, 0);
  PMPI_Comm_test_inter(comm, &is_inter);
  if (is_inter && PMPI_Comm_remote_group(comm, &group) == MPI_SUCCESS) write_members(thread, group, 1);
  return number;
}

static inline int64_t communicator(struct thread *thread, MPI_Comm comm) {
  return comm == MPI_COMM_WORLD ? WORLD : number_communicator(thread, comm, UNKNOWN_COMMUNICATOR);
}

static inline uint64_t next_random(struct thread *thread) {
  uint64_t bits = thread->random += 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  return (bits ^ bits >> 27) * 0x94D049BB133111EBu >> 20;
}

/* Delays half of the sends by up to 200 microseconds. Sleeping also lets other ranks overtake. */
static inline void shake(struct thread *thread) {
  if (!settings.shakes) return;
  uint64_t bits = next_random(thread);
  if (bits >> 43) nanosleep(&(struct timespec){.tv_nsec = (long)(bits % 200000)}, NULL);
}

static __attribute__((noinline)) int64_t bytes_of(MPI_Count count, MPI_Datatype type) {
  MPI_Count size = 0;
  /* Asking a bad type for its size would abort a program that expects an error from its own call. */
  if (count > 0 && PMPI_Pack_size(0, type, forgiving, &(int){0}) == MPI_SUCCESS) PMPI_Type_size_x(type, &size);
  return (int64_t)((uint64_t)count * (uint64_t)size);
}

static __attribute__((noinline)) void sends(struct thread *thread, MPI_Comm comm, int to, int tag, MPI_Count count,
                                            MPI_Datatype type) {
  RECORD(&thread->stream, TAG_SEND, communicator(thread, comm), peer(to), tag, bytes_of(count, type));
  shake(thread);
}

static __attribute__((noinline)) void awaits(struct thread *thread, uint8_t kind, MPI_Comm comm, int from, int tag) {
  RECORD(&thread->stream, kind, communicator(thread, comm), peer(from), any_tag(tag));
}

static __attribute__((noinline)) void got(struct thread *thread, const MPI_Status *status) {
  RECORD(&thread->stream, TAG_GOT, peer(status->MPI_SOURCE), status->MPI_TAG);
}

/* Returns whether the communicator is valid. */
static __attribute__((noinline)) int joins(struct thread *thread, MPI_Comm comm, int64_t root) {
  int64_t number = communicator(thread, comm);
  RECORD(&thread->stream, TAG_COLLECTIVE, number, root);
  return number != UNKNOWN_COMMUNICATOR;
}

/* Handles are integers or pointers. They are written as the step from the last one, which is short. */
static inline int64_t handle_step(struct thread *thread, intptr_t handle) {
  int64_t step = (int64_t)((uint64_t)handle - (uint64_t)thread->handle);
  thread->handle = handle;
  return step;
}

static __attribute__((noinline)) void write_handle(struct thread *thread, uint8_t tag, intptr_t handle) {
  RECORD(&thread->stream, tag, handle_step(thread, handle));
}

#define HANDLE(tag, handle) write_handle(thread, tag, (intptr_t)(handle))

/* A truncated message has been received all the same. */
static __attribute__((noinline)) int took_effect(struct thread *thread, int result) {
  int class = MPI_SUCCESS;
  if (result != MPI_SUCCESS) PMPI_Error_class(result, &class);
  if (class == MPI_SUCCESS || class == MPI_ERR_TRUNCATE || class == MPI_ERR_IN_STATUS) return 1;
  RECORD(&thread->stream, TAG_FAILED, class);
  return 0;
}

/* Copies requests before MPI resets them. Returns 0 if there is no memory for that. */
static inline int remember(struct thread *thread, int count, const MPI_Request *requests) {
  if (count > thread->room) {
    free(thread->requests);
    free(thread->statuses);
    thread->requests = calloc(2 * (size_t)count, sizeof *thread->requests);
    thread->statuses = calloc(2 * (size_t)count, sizeof *thread->statuses);
    thread->room = thread->requests && thread->statuses && count < INT_MAX / 2 ? 2 * count : 0;
  }
  if (count > thread->room) thread->stream.header->failure = ENOMEM;
  if (count > thread->room || (count > 0 && !requests)) {
    close_call(thread);
    return 0;
  }
  for (int i = 0; i < count; i++) thread->requests[i] = requests[i];
  thread->last_ticket = __atomic_load_n(&process.tickets, __ATOMIC_RELAXED);
  return 1;
}

/* Without `indices`, the first `count` requests are complete. MPI_UNDEFINED stands for none. */
static inline void completed(struct thread *thread, uint8_t tag, int result, int count, const int *indices,
                             MPI_Status *statuses) {
  for (int i = 0; i < count && (!indices || indices[i] != MPI_UNDEFINED); i++) {
    MPI_Request request = thread->requests[indices ? indices[i] : i];
    int is_cancelled = 0, is_pending = result == MPI_ERR_IN_STATUS && statuses[i].MPI_ERROR == MPI_ERR_PENDING;
    if (request == MPI_REQUEST_NULL || is_pending) continue;
    if (indices) RECORD(&thread->stream, TAG_CHOICE, indices[i]);
    if (has_mark(ASKED_TO_CANCEL, request)) PMPI_Test_cancelled(&statuses[i], &is_cancelled);
    if (tag == TAG_DONE) unmark(request);
    if (is_cancelled && tag == TAG_SEEN) continue;
    /* The status of a send is undefined, and must not make the record long. */
    int source = statuses[i].MPI_SOURCE, is_message = source >= 0 && source < process.job.ranks;
    RECORD(&thread->stream, is_cancelled ? TAG_CANCELLED : tag, handle_step(thread, (intptr_t)request),
           is_message ? source : NOBODY, is_message ? statuses[i].MPI_TAG : 0);
  }
}

static void started_contents(struct thread *thread, MPI_Request before, MPI_Request after);

/* Open MPI replaces a persistent request whose last message is still in its buffer. */
static inline void activated(struct thread *thread, int count, const MPI_Request *requests) {
  for (int i = 0; i < count; i++) {
    if (requests[i] != thread->requests[i]) {
      HANDLE(TAG_RESUME, thread->requests[i]);
      HANDLE(TAG_PERSISTENT, requests[i]);
    }
    HANDLE(TAG_START, requests[i]);
    if (settings.has_contents) started_contents(thread, thread->requests[i], requests[i]);
  }
}

/* This is the last chance to learn whether a request was cancelled, or whose message it took. */
static void frees(struct thread *thread) {
  MPI_Status status = {0};
  int is_complete = 0;
  if (!has_mark(GENERALIZED, *thread->requests)) PMPI_Request_get_status(*thread->requests, &is_complete, &status);
  if (is_complete) completed(thread, TAG_DONE, MPI_SUCCESS, 1, NULL, &status);
  unmark(*thread->requests);
  HANDLE(TAG_FREE, *thread->requests);
}
