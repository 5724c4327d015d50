/* What few programs do, and a recorder must neither change nor miss. On 2 ranks; the first argument
 * names the case, and rank 0 prints what the program has seen. */
#include <dlfcn.h>
#include <mpi.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int rank, seen, number;
static char **arguments;

static void pass(void) {
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(&(int){0}, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* MPICH leaves the status of a send as it finds it: here, saying "cancelled". */
static void stale(void) {
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(&seen, 1, MPI_INT, 1 - rank, 9, WORLD, &request);
  MPI_Cancel(&request);
  MPI_Waitall(1, &request, &status);
  MPI_Test_cancelled(&status, &seen);
  if (rank == 0) MPI_Isend(&rank, 1, MPI_INT, 1, 0, WORLD, &request);
  if (rank == 1) MPI_Irecv(&number, 1, MPI_INT, 0, 0, WORLD, &request);
  MPI_Waitall(1, &request, &status);
}

static int count_query(void *state, MPI_Status *status) {
  seen++;
  return MPI_Status_set_cancelled(status, 0);
}
static int on_free(void *state) { return MPI_SUCCESS; }
static int on_cancel(void *state, int is_complete) { return MPI_SUCCESS; }

static void generalized(void) {
  MPI_Request request;
  MPI_Grequest_start(count_query, on_free, on_cancel, NULL, &request);
  MPI_Grequest_complete(request);
  MPI_Request_free(&request);
  pass();
}

static void mistyped(void) {
  MPI_Comm tolerant;
  MPI_Comm_dup(WORLD, &tolerant);
  MPI_Comm_set_errhandler(tolerant, MPI_ERRORS_RETURN);
  seen = MPI_Send(&rank, 1, (MPI_Datatype)0, 1 - rank, 0, tolerant) != MPI_SUCCESS;
  pass();
}

static void descend(int depth) {
  depth > 0 ? descend(depth - 1) : pass();
  __asm__ volatile("");
}

static jmp_buf escape;
static void jump_out(MPI_Comm *comm, int *error, ...) { longjmp(escape, 1); }

/* The next call is deeper in the stack than the one that was left, as if MPI itself made it. */
static void jumping(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(jump_out, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  if (setjmp(escape) == 0) MPI_Send(&rank, 1, MPI_INT, 99, 0, WORLD);
  seen = 1;
  descend(number);
}

static int flush(MPI_Comm comm, int key, void *value, void *state) {
  if (rank == 0) usleep(200000);
  pass();
  return MPI_SUCCESS;
}

static void flushing(void) {
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, flush, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void deep(void) { descend(number); }

/* Passes a message through each of the libraries ./relay-1.so to ./relay-N.so. */
static void modular(void) {
  for (int i = 1; i <= number; i++) {
    char name[32];
    snprintf(name, sizeof name, "./relay-%d.so", i);
    ((void (*)(void (*)(void)))dlsym(dlopen(name, RTLD_NOW), "relay"))(pass);
  }
}

static void spawning(void) {
  MPI_Comm others;
  MPI_Comm_get_parent(&others);
  if (others == MPI_COMM_NULL) {
    MPI_Comm_spawn(*arguments, arguments + 1, 2, MPI_INFO_NULL, 0, WORLD, &others, MPI_ERRCODES_IGNORE);
  } else {
    pass();
  }
  pass();
  MPI_Comm_disconnect(&others);
}

/* Lasts until the file `go` exists. */
static void lingering(void) {
  pass();
  while (access("go", F_OK) != 0) usleep(10000);
}

/* Each rank says whether it has the user's own library. */
static void preloaded(void) {
  int has_it = dlopen("libanl.so.1", RTLD_NOW | RTLD_NOLOAD) != NULL;
  MPI_Reduce(&has_it, &seen, 1, MPI_INT, MPI_SUM, 0, WORLD);
  pass();
}

#define OFFER(name) if (strcmp(argv[1], #name) == 0) name()

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  arguments = argv;
  number = argc > 2 ? atoi(argv[2]) : 0;
  OFFER(pass);
  OFFER(stale);
  OFFER(generalized);
  OFFER(mistyped);
  OFFER(jumping);
  OFFER(flushing);
  OFFER(deep);
  OFFER(modular);
  OFFER(spawning);
  OFFER(lingering);
  OFFER(preloaded);
  if (rank == 0) printf("%d\n", seen);
  return MPI_Finalize();
}
