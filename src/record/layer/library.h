/* The functions by which a replay steers. Through the gate, each would first have to find that it is no call of the program's. */

static struct {
  __typeof__(PMPI_Iprobe) *probe;
  __typeof__(PMPI_Irecv) *receive;
  __typeof__(PMPI_Start) *start;
  __typeof__(PMPI_Request_get_status) *inspect;
  __typeof__(PMPI_Request_free) *free;
  __typeof__(PMPI_Cancel) *cancel;
} library;

static void *in_library(const char *name) {
  void *function = dlsym(RTLD_NEXT, name);
  if (!function) die("the MPI library lacks a function", name);
  return function;
}

static void find_library(void) {
  library.probe = in_library("PMPI_Iprobe");
  library.receive = in_library("PMPI_Irecv");
  library.start = in_library("PMPI_Start");
  library.inspect = in_library("PMPI_Request_get_status");
  library.free = in_library("PMPI_Request_free");
  library.cancel = in_library("PMPI_Cancel");
}

/* An error counts as yes, and is left to the program's own call. */
static int has_arrived(MPI_Comm comm, int from, int tag) {
  int is_there = 0;
  return library.probe(from, tag, comm, &is_there, MPI_STATUS_IGNORE) != MPI_SUCCESS || is_there;
}

static int is_complete(MPI_Request request) {
  int is_done = 0;
  return library.inspect(request, &is_done, &(MPI_Status){0}) != MPI_SUCCESS || is_done;
}

/* Returns whether that was in time. The request stays, either way. */
static int cancel_at_once(MPI_Request request) {
  MPI_Status status = {0};
  int is_done = 0, is_cancelled = 0;
  library.cancel(&request);
  while (library.inspect(request, &is_done, &status) == MPI_SUCCESS && !is_done) continue;
  PMPI_Test_cancelled(&status, &is_cancelled);
  return is_cancelled;
}
