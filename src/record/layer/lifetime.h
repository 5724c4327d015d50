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

static void stop_in_child(void) { process.is_recording = watcher.is_running = 0; }

static int is_within_mpi(void) { return process.is_initializing || (this_thread && this_thread->call.frame.base); }

/* Returns when MPI_Init begins. */
static uint64_t before_init(void) {
  dl_iterate_phdr(check_library, &(const char *){NULL});
  hooks.is_within_mpi = is_within_mpi;
  process.is_initializing++;
  return now();
}

/* MPI_Finalize first deletes attributes, the latest first, and their callbacks may communicate.
 * So it is entered only when ours, the earliest, is deleted. MPICH does the world's after those of self. */
#ifdef MPICH
#define LAST_TO_END MPI_COMM_WORLD
#else
#define LAST_TO_END MPI_COMM_SELF
#endif

static struct {
  struct thread *thread;
  struct open_call call;
  int64_t site;
  int is_entered;
} finalizing;

static void enter_finalize(void) {
  struct thread *thread = finalizing.thread;
  if (!thread || finalizing.is_entered) return;
  finalizing.is_entered = 1;
  if (thread->is_entered) abandon_call(thread);
  open_call(thread, finalizing.call.name, finalizing.call.frame);
  enter_now(thread, finalizing.site);
  joins(thread, MPI_COMM_WORLD, NOBODY);
  if (script.is_loaded) expect(thread, DIGEST_OF_FINALIZE);
  thread->stream.header->is_past_script = (uint32_t)script.is_loaded;
}

static int on_last_attribute(MPI_Comm comm, int key, void *value, void *state) {
  (void)comm, (void)key, (void)value, (void)state;
  enter_finalize();
  PMPI_Comm_free(&forgiving);
  return MPI_SUCCESS;
}

static int finalize(int (*real)(void), const struct frame *frame) {
  struct thread *thread = finalizing.thread ? NULL : begin_call("MPI_Finalize", frame);
  if (!thread) return real();
  finalizing.thread = thread;
  finalizing.call = thread->call;
  finalizing.site = site_of_open_call(thread);
  close_call(thread);
  int result = real();
  enter_finalize();
  stop_sampling();
  leave(thread, result);
  thread->stream.header->waits_since = FOR_EVER;
  return result;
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
  load_script(&process.job);
  if (script.is_loaded) find_library();
  write_command(&this_thread->stream);
  write_library(&this_thread->stream);
  if (settings.has_stacks) watch_modules();
  find_python();
  start_sampling(&this_thread->stream);
  join_samples(this_thread);
  pthread_atfork(NULL, NULL, stop_in_child);
  process.is_recording = 1;
}

static int initialized(const char *call, const struct frame *frame, uint64_t began, int result) {
  /* The stubs of a serial build may have answered in MPI's place. */
  int is_real = 0;
  if (result == MPI_SUCCESS && process.threads == 0) PMPI_Initialized(&is_real);
  if (is_real) start_process();
  process.is_initializing--;
  struct thread *thread = is_real ? begin_call(call, frame) : NULL;
  if (!thread) return result;
  enter_site(thread, site_of_open_call(thread), began);
  joins(thread, MPI_COMM_WORLD, NOBODY);
  return leave(thread, result);
}
