/* One-sided calls, and reads and writes of files. */

enum access {
  ACCESS_PUT,
  ACCESS_GET,
  ACCESS_ACCUMULATE,
  ACCESS_FETCH,
  ACCESS_SHARED_LOCK,
  ACCESS_EXCLUSIVE_LOCK,
  ACCESS_UNLOCK,
  ACCESS_POST,
  ACCESS_START,
  ACCESS_COMPLETE,
  ACCESS_WAIT,
  ACCESS_READ,
  ACCESS_WRITE,
  ACCESS_GIVE,
  ACCESS_TAKE,
  ACCESS_FLUSH,
};

static __attribute__((noinline)) void write_access(struct thread *thread, enum access kind, int64_t peer, int64_t bytes,
                                                   int64_t displacement) {
  RECORD(&thread->stream, TAG_ACCESS, kind, peer, bytes, displacement);
}

static __attribute__((noinline)) void accesses_target(struct thread *thread, enum access kind, MPI_Win win, int target,
                                                      int64_t bytes, MPI_Aint displacement) {
  if (target == MPI_PROC_NULL) return;
  HANDLE(TAG_OBJECT, win);
  write_access(thread, kind, target, bytes, displacement);
}

/* `peer` is ANY for all ranks, or NOBODY. */
static void accesses_window(struct thread *thread, enum access kind, MPI_Win win, int64_t peer) {
  HANDLE(TAG_OBJECT, win);
  write_access(thread, kind, peer, 0, 0);
}

static void accesses_group(struct thread *thread, enum access kind, MPI_Win win, MPI_Group group) {
  MPI_Group whole;
  int size = 0;
  HANDLE(TAG_OBJECT, win);
  if (win == MPI_WIN_NULL || group == MPI_GROUP_NULL || PMPI_Win_get_group(win, &whole) != MPI_SUCCESS) return;
  int *members = ranks_within(thread, group, whole, &size);
  for (int i = 0; i < size; i++) {
    if (members[i] != MPI_UNDEFINED) write_access(thread, kind, members[i], 0, 0);
  }
  free(members);
  PMPI_Group_free(&whole);
}

static void names_file(struct thread *thread, const char *name) {
  begin_record(&thread->stream);
  put_text(&thread->stream, name);
  end_record(&thread->stream, TAG_NAME);
}
