/* The start of recording in MPI_Init, and its end in MPI_Finalize. */

/* With the handles of two MPIs mixed, the program would crash or compute nonsense. Its own was loaded first. */
static int check_library(struct dl_phdr_info *module, size_t size, void *state) {
  (void)size;
  const char *name = strrchr(module->dlpi_name, '/'), **first = state;
  if (!name || (strncmp(name, "/libmpi.so", 10) != 0 && strncmp(name, "/libmpich.so", 12) != 0)) return 0;
  if (*first) {
    char both[PATH_MAX];
    snprintf(both, sizeof both, "%s, not %s; name its mpicc with --mpicc", *first, module->dlpi_name);
    die("the program uses another MPI than the recorder", both);
  }
  *first = module->dlpi_name;
  return 0;
}

static void stop_in_child(void) { process.is_recording = 0; }

/* MPI_Finalize first deletes attributes, the latest first, and their callbacks may communicate.
 * So it is entered only when ours, the earliest, is deleted. MPICH does the world's after those of self. */
#ifdef MPICH
#define LAST_TO_END MPI_COMM_WORLD
#else
#define LAST_TO_END MPI_COMM_SELF
#endif

static struct {
  struct thread *thread;
  struct frame frame;
  int64_t site;
  int is_entered;
} finalizing;

static void enter_finalize(void) {
  struct thread *thread = finalizing.thread;
  if (!thread || finalizing.is_entered) return;
  finalizing.is_entered = 1;
  if (thread->is_entered) abandon_call(thread);
  thread->frame = finalizing.frame;
  enter_site(thread, finalizing.site, 0);
  joins(thread, MPI_COMM_WORLD, NOBODY);
}

static int on_last_attribute(MPI_Comm comm, int key, void *value, void *state) {
  (void)comm, (void)key, (void)value, (void)state;
  enter_finalize();
  PMPI_Comm_free(&forgiving);
  return MPI_SUCCESS;
}

static inline __attribute__((always_inline)) int finalize(int (*real)(void)) {
  struct thread *thread = finalizing.thread ? NULL : begin_call(THIS_FRAME);
  if (!thread) return real();
  finalizing.thread = thread;
  finalizing.frame = thread->frame;
  finalizing.site = site_number(&thread->sites, &thread->stream, "MPI_Finalize");
  thread->frame = NO_FRAME;
  int result = real();
  enter_finalize();
  return leave(thread, result);
}

static void start_process(void) {
  if (pthread_key_create(&process.key, end_thread) != 0) return;
  MPI_Comm parent;
  PMPI_Comm_get_parent(&parent);
  PMPI_Comm_rank(MPI_COMM_WORLD, &process.job.rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &process.job.ranks);
  process.is_spawned = parent != MPI_COMM_NULL;
  start_thread();
  if (this_thread == &unrecorded) return;

  int last_key;
  PMPI_Comm_dup(MPI_COMM_SELF, &forgiving);
  PMPI_Comm_set_errhandler(forgiving, MPI_ERRORS_RETURN);
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_last_attribute, &last_key, NULL);
  PMPI_Comm_set_attr(LAST_TO_END, last_key, NULL);
  PMPI_Comm_create_keyval(number_duplicate, MPI_COMM_NULL_DELETE_FN, &communicator_key, NULL);
  PMPI_Comm_set_attr(MPI_COMM_WORLD, communicator_key, (void *)WORLD);
  if (settings.has_stacks) choose_unwinder();
  pthread_atfork(NULL, NULL, stop_in_child);
  process.is_recording = 1;
}

static inline __attribute__((always_inline)) int initialized(const char *call, uint64_t began, int result) {
  /* The stubs of a serial build may have answered in MPI's place. */
  int is_real = 0;
  if (result == MPI_SUCCESS && process.threads == 0) PMPI_Initialized(&is_real);
  if (!is_real) return result;
  start_process();
  struct thread *thread = begin_call(THIS_FRAME);
  if (!thread) return result;
  enter(thread, call, began);
  joins(thread, MPI_COMM_WORLD, NOBODY);
  return leave(thread, result);
}
