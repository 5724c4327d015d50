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
  ACCESS_EXPOSE,
};

static __attribute__((noinline)) void write_access(struct thread *thread, enum access kind, int64_t peer, int64_t bytes,
                                                   int64_t displacement) {
  RECORD(&thread->stream, TAG_ACCESS, kind, peer, bytes, displacement);
}

static void exposes(struct thread *thread, MPI_Win win, MPI_Aint unit) {
  HANDLE(TAG_OPENED, win);
  write_access(thread, ACCESS_EXPOSE, NOBODY, unit, 0);
}

/* From 1, or 0 for none. */
static int operator_code(MPI_Op operator) {
  const MPI_Op all[] = {MPI_REPLACE, MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_MINLOC, MPI_MAXLOC,
                        MPI_LAND,    MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};
  int code = sizeof all / sizeof *all;
  while (code > 0 && all[code - 1] != operator) code--;
  return code;
}

/* Whether the bytes of a valid type are anything but one block that starts at the displacement. */
static int has_gaps(MPI_Count count, MPI_Datatype type, int64_t bytes) {
  MPI_Count lower = 0, stride = 0, first = 0, length = 0;
  PMPI_Type_get_extent_x(type, &lower, &stride);
  PMPI_Type_get_true_extent_x(type, &first, &length);
  return first != 0 || length != bytes / count || (count > 1 && stride != length);
}

static __attribute__((noinline)) void accesses_data(struct thread *thread, enum access kind, MPI_Win win, int target,
                                                    MPI_Aint displacement, MPI_Count count, MPI_Datatype type,
                                                    MPI_Op operator) {
  if (target == MPI_PROC_NULL) return;
  int64_t bytes = bytes_of(count, type);
  int code = operator_code(operator), is_scattered = bytes > 0 && has_gaps(count, type, bytes);
  HANDLE(TAG_OBJECT, win);
  if (code || is_scattered) RECORD(&thread->stream, TAG_MANNER, code, is_scattered);
  write_access(thread, kind == ACCESS_FETCH && operator == MPI_NO_OP ? ACCESS_GET : kind, target, bytes, displacement);
}

static void accesses_target(struct thread *thread, enum access kind, MPI_Win win, int target) {
  if (target == MPI_PROC_NULL) return;
  HANDLE(TAG_OBJECT, win);
  write_access(thread, kind, target, 0, 0);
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
