/* usage: hashed SCENE, on 3 ranks, or on 1 for devices and threads. Each scene makes calls whose hashes are known by other means. */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define WORLD MPI_COMM_WORLD
#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE
enum { RANKS = 3, ROOM = 64, UNUSED = -1 };
/* Tags. A message with the tag COPY has the data of the one before it. */
enum { PLAIN, GIVEN, TAKEN, COPY, TRUNCATED };

static int rank, serial;

static void to_self(int tag, const void *from, int count, MPI_Datatype type) {
  static char sink[1 << 16];
  MPI_Sendrecv(from, count, type, 0, tag, sink, sizeof sink, MPI_BYTE, 0, tag, SELF, IGNORE);
}

/* MPI_Pack says what the type describes. It is received into other noise, so the gaps differ. */
static void check_type(MPI_Datatype type, int count) {
  static char memory[2][1 << 16], packed[1 << 16];
  int size = 0;
  for (size_t i = 0; i < sizeof memory; i++) ((char *)memory)[i] = (char)rand();
  MPI_Type_commit(&type);
  MPI_Pack(memory[0] + 4096, count, type, packed, sizeof packed, &size, SELF);
  MPI_Sendrecv(memory[0] + 4096, count, type, 0, PLAIN, memory[1] + 4096, count, type, 0, PLAIN, SELF, IGNORE);
  to_self(COPY, packed, size, MPI_BYTE);
}

#define MADE(maker, ...) ({ MPI_Datatype made; maker(__VA_ARGS__, &made); made; })

static void types(void) {
  MPI_Datatype pairs[] = {MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_2INT};
  for (int i = 0; i < 5; i++) check_type(pairs[i], 40);
  int lengths[] = {2, 0, 3}, places[] = {9, 5, 1};
  MPI_Aint bytes[] = {400, 0, -200};
  MPI_Datatype elements[] = {MPI_INT, MPI_SHORT_INT, MADE(MPI_Type_vector, 2, 1, 3, MPI_SHORT)};
  for (int i = 0; i < 3; i++) {
    MPI_Datatype element = elements[i];
    check_type(MADE(MPI_Type_contiguous, 50, element), 3);
    check_type(MADE(MPI_Type_dup, element), 3);
    check_type(MADE(MPI_Type_vector, 9, 2, 5, element), 2);
    check_type(MADE(MPI_Type_vector, 700, 2, 3, element), 1);
    check_type(MADE(MPI_Type_vector, 9, 2, -2, element), 1);
    check_type(MADE(MPI_Type_create_hvector, 9, 2, 40, element), 2);
    check_type(MADE(MPI_Type_indexed, 3, lengths, places, element), 2);
    check_type(MADE(MPI_Type_create_hindexed, 3, lengths, bytes, element), 2);
    check_type(MADE(MPI_Type_create_indexed_block, 3, 4, places, element), 2);
    check_type(MADE(MPI_Type_create_hindexed_block, 3, 2, bytes, element), 2);
    check_type(MADE(MPI_Type_create_resized, element, -8, 32), 5);
    check_type(MADE(MPI_Type_create_struct, 3, lengths, bytes, ((MPI_Datatype[]){element, MPI_INT, MPI_CHAR})), 2);
    for (int turn = 0; turn < 12; turn++) {
      int order = turn % 2 ? MPI_ORDER_C : MPI_ORDER_FORTRAN, sizes[] = {7, 11, 3};
      int ways[] = {turn % 4 < 2 ? MPI_DISTRIBUTE_BLOCK : MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE};
      int blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 2, MPI_DISTRIBUTE_DFLT_DARG};
      check_type(MADE(MPI_Type_create_darray, 6, turn / 2, 3, sizes, ways, blocks, ((int[]){2, 3, 1}), order, element), 2);
      if (turn < 2) check_type(MADE(MPI_Type_create_subarray, 3, sizes, ((int[]){3, 4, 2}), ((int[]){1, 7, 0}), order, element), 2);
    }
#if MPI_VERSION >= 4
    check_type(MADE(MPI_Type_vector_c, 9, 2, 5, element), 2);
    check_type(MADE(MPI_Type_create_subarray_c, 2, ((MPI_Count[]){7, 9}), ((MPI_Count[]){3, 4}), ((MPI_Count[]){1, 2}),
                    MPI_ORDER_C, element), 2);
#endif
  }

  static int first = 7;
  int second = 8;
  MPI_Aint addresses[2];
  MPI_Get_address(&first, &addresses[0]);
  MPI_Get_address(&second, &addresses[1]);
  MPI_Datatype scattered = MADE(MPI_Type_create_hindexed_block, 2, 1, addresses, MPI_INT);
  MPI_Type_commit(&scattered);
  to_self(PLAIN, MPI_BOTTOM, 1, scattered);
  to_self(COPY, (int[]){7, 8}, 2, MPI_INT);

  for (int tag = PLAIN; tag <= COPY; tag += COPY) {
    struct {
      long double value;
      int place;
    } own[2], other[2];
    memset(own, tag, sizeof own);
    for (int i = 0; i < 2; i++) own[i].value = (long double)serial / 3, own[i].place = i;
    MPI_Sendrecv(own, 2, MPI_LONG_DOUBLE_INT, 0, tag, other, 2, MPI_LONG_DOUBLE_INT, 0, tag, SELF, IGNORE);
  }
}

static int out[ROOM], in[ROOM];

/* Gives new values to `count` places of `out`, and leaves all others of both buffers unused. */
static void refill(int count, const int *places) {
  for (int i = 0; i < ROOM; i++) out[i] = in[i] = UNUSED;
  for (int i = 0; i < count; i++) out[places ? places[i] : i] = 1 + rank + RANKS * serial++;
}

/* Each message is shorter than its receive, and overwritten once that may be. */
static void messages(void) {
  MPI_Request both[2];
  MPI_Message message;
  int next = (rank + 1) % RANKS, last = (rank + RANKS - 1) % RANKS, flag, index, done, indices[2];
  for (int way = 0; way < 10; way++) {
    refill(5, NULL);
    MPI_Datatype spaced = MADE(MPI_Type_vector, 8, 2, 3, MPI_INT);
    MPI_Type_commit(&spaced);
    MPI_Isend(out, 5, MPI_INT, next, PLAIN, WORLD, &both[0]);
    both[1] = MPI_REQUEST_NULL;
    if (way == 0) MPI_Recv(in, 1, spaced, last, PLAIN, WORLD, IGNORE);
    if (way == 1 || way == 2) MPI_Mprobe(last, PLAIN, WORLD, &message, IGNORE);
    if (way == 1) MPI_Mrecv(in, 1, spaced, &message, IGNORE);
    if (way == 2) MPI_Imrecv(in, 1, spaced, &message, &both[1]);
    if (way > 2) MPI_Irecv(in, 1, spaced, MPI_ANY_SOURCE, PLAIN, WORLD, &both[1]);
    MPI_Type_free(&spaced);
    for (flag = 0; way == 3 && !flag;) MPI_Test(&both[1], &flag, IGNORE);
    for (flag = 0; way == 4 && !flag;) MPI_Testall(2, both, &flag, MPI_STATUSES_IGNORE);
    for (index = 0; way == 5 && index != MPI_UNDEFINED;) MPI_Waitany(2, both, &index, IGNORE);
    for (done = 0; way == 6 && done != MPI_UNDEFINED;) MPI_Testsome(2, both, &done, indices, MPI_STATUSES_IGNORE);
    for (flag = 0; way >= 8 && !flag;) MPI_Request_get_status(both[1], &flag, IGNORE);
    if (way >= 8) memset(in, 0, sizeof in);
    if (way == 9) MPI_Request_free(&both[1]);
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
  }

  MPI_Send_init(out, 5, MPI_INT, next, PLAIN, WORLD, &both[0]);
  MPI_Recv_init(in, ROOM, MPI_INT, last, PLAIN, WORLD, &both[1]);
  for (int turn = 0; turn < 3; turn++) {
    refill(5, NULL);
    MPI_Startall(2, both);
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    MPI_Wait(&both[1], IGNORE);
  }
  MPI_Request_free(&both[0]);
  MPI_Request_free(&both[1]);

  refill(5, NULL);
  MPI_Sendrecv_replace(out, 5, MPI_INT, next, PLAIN, last, PLAIN, WORLD, IGNORE);

  /* None of these has data, so their buffers may be anything. */
  void *gone = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Irecv(gone, 5, MPI_INT, last, COPY, WORLD, &both[0]);
  MPI_Cancel(&both[0]);
  MPI_Wait(&both[0], IGNORE);
  munmap(gone, 4096);
  MPI_Sendrecv(gone, 5, MPI_INT, MPI_PROC_NULL, 0, (char *)gone + 64, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);

  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (MPI_Send(NULL, 5, MPI_INT, next, 0, WORLD) == MPI_SUCCESS) exit(1);
  if (MPI_Send(out, 5, MPI_DATATYPE_NULL, next, 0, WORLD) == MPI_SUCCESS) exit(1);
  MPI_Isend(out, 5, MPI_INT, next, TRUNCATED, WORLD, &both[0]);
  if (MPI_Recv(in, 2, MPI_INT, last, TRUNCATED, WORLD, IGNORE) == MPI_SUCCESS) exit(1);
  MPI_Wait(&both[0], IGNORE);
}

/* Threads take each other's handles, as MPI uses them again. */
static void *exchange_often(void *tag) {
  for (int turn = 0; turn < 300; turn++) {
    MPI_Request both[2];
    int sent[] = {*(int *)tag, turn}, received[2];
    MPI_Irecv(received, 2, MPI_INT, 0, *(int *)tag, WORLD, &both[0]);
    MPI_Isend(sent, 2, MPI_INT, 0, *(int *)tag, WORLD, &both[1]);
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
  }
  return NULL;
}

static void threads(void) {
  pthread_t all[4];
  int tags[] = {10, 11, 12, 13};
  for (int i = 0; i < 4; i++) pthread_create(&all[i], NULL, exchange_often, &tags[i]);
  for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
}

/* Sends the places of a buffer that are in use. */
static void echo(int tag, const int *buffer, int room) {
  int used[ROOM], count = 0;
  for (int i = 0; i < room; i++) {
    if (buffer[i] != UNUSED) used[count++] = buffer[i];
  }
  if (count) to_self(tag, used, count, MPI_INT);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(name) MPI_##name##_init
#else
#define PERSISTENT(name) MPIX_##name##_init
#endif

/* Makes a collective in all its forms. It gives `count` places of `out`, and takes what is in use of `taken`. */
#define CHECK(count, places, taken, room, name, immediate, ...)         \
  for (int form = 0; form < 3; form++) {                                \
    MPI_Request request = MPI_REQUEST_NULL;                             \
    if (form == 2) PERSISTENT(name)(__VA_ARGS__, MPI_INFO_NULL, &request); \
    refill(count, places);                                              \
    echo(GIVEN, out, ROOM);                                             \
    if (form == 0) MPI_##name(__VA_ARGS__);                             \
    if (form == 1) MPI_##immediate(__VA_ARGS__, &request);              \
    if (form == 2) MPI_Start(&request);                                 \
    MPI_Wait(&request, IGNORE);                                         \
    echo(TAKEN, taken, room);                                           \
    if (form == 2) MPI_Request_free(&request);                          \
  }

static void collectives(void) {
  int is_root = rank == 1, own = rank + 1, counts[] = {1, 2, 3}, offsets[] = {1, 4, 9}, used[] = {1, 4, 5, 9, 10, 11};
  int owns[] = {own, own, own}, twos[] = {2, 2, 2}, spread[] = {0, 5, 10}, pairs[] = {0, 1, 5, 6, 10, 11};
  int in_bytes[] = {0, 20, 40}, mine[] = {2 * rank, 2 * rank + 1};
  MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};
  void *root_in_place = is_root ? MPI_IN_PLACE : out;
  CHECK(is_root ? 4 : 0, NULL, out, is_root ? 0 : ROOM, Bcast, Ibcast, out, 4, MPI_INT, 1, WORLD)
  CHECK(4, NULL, in, ROOM, Reduce, Ireduce, out, is_root ? in : NULL, 4, MPI_INT, MPI_SUM, 1, WORLD)
  CHECK(4, NULL, out, is_root ? ROOM : 0, Reduce, Ireduce, root_in_place, is_root ? out : NULL, 4, MPI_INT, MPI_SUM, 1, WORLD)
  CHECK(4, NULL, out, ROOM, Allreduce, Iallreduce, MPI_IN_PLACE, out, 4, MPI_INT, MPI_SUM, WORLD)
  CHECK(4, NULL, in, ROOM, Scan, Iscan, out, in, 4, MPI_INT, MPI_SUM, WORLD)
  CHECK(4, NULL, in, rank ? ROOM : 0, Exscan, Iexscan, out, in, 4, MPI_INT, MPI_SUM, WORLD)
  CHECK(6, NULL, in, ROOM, Reduce_scatter, Ireduce_scatter, out, in, counts, MPI_INT, MPI_SUM, WORLD)
  CHECK(6, NULL, out, 2, Reduce_scatter_block, Ireduce_scatter_block, MPI_IN_PLACE, out, 2, MPI_INT, MPI_SUM, WORLD)
  /* The persistent form of MPICH 4.0 returns nonsense. */
#if !defined(MPICH) || MPICH_NUMVERSION >= 40100000
  CHECK(2, NULL, in, ROOM, Gather, Igather, out, 2, MPI_INT, in, 2, MPI_INT, 1, WORLD)
#endif
  CHECK(own, NULL, in, ROOM, Gatherv, Igatherv, out, own, MPI_INT, in, is_root ? counts : NULL, is_root ? offsets : NULL, MPI_INT, 1, WORLD)
  CHECK(2, mine, out, ROOM, Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_INT, WORLD)
  CHECK(own, used + rank * own / 2, out, ROOM, Allgatherv, Iallgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, counts, offsets, MPI_INT, WORLD)
  CHECK(is_root ? 6 : 0, NULL, is_root ? out + 2 : in, 2, Scatter, Iscatter, out, 2, MPI_INT, is_root ? MPI_IN_PLACE : in, 2, MPI_INT, 1, WORLD)
  CHECK(is_root ? 6 : 0, used, in, ROOM, Scatterv, Iscatterv, out, counts, offsets, MPI_INT, in, own, MPI_INT, 1, WORLD)
  CHECK(6, NULL, out, ROOM, Alltoall, Ialltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_INT, WORLD)
  CHECK(6, used, in, ROOM, Alltoallv, Ialltoallv, out, counts, offsets, MPI_INT, in, owns, spread, MPI_INT, WORLD)
  CHECK(6, pairs, in, ROOM, Alltoallw, Ialltoallw, out, twos, in_bytes, ints, in, twos, in_bytes, ints, WORLD)

  MPI_Comm line, half, across;
  MPI_Cart_create(WORLD, 1, (int[]){RANKS}, (int[]){0}, 0, &line);
  int row[] = {0, 1, 2, 3}, edges = rank == 1 ? 4 : 2, *sides = pairs + (rank == 0 ? 2 : 0);
  MPI_Aint large_bytes[] = {0, 20, 40};
  CHECK(2, NULL, in, ROOM, Neighbor_allgather, Ineighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT, line)
  CHECK(2, NULL, in, ROOM, Neighbor_allgatherv, Ineighbor_allgatherv, out, 2, MPI_INT, in, twos, spread, MPI_INT, line)
  CHECK(edges, row + (rank ? 0 : 2), in, ROOM, Neighbor_alltoall, Ineighbor_alltoall, out, 2, MPI_INT, in, 2, MPI_INT, line)
  CHECK(edges, sides, in, ROOM, Neighbor_alltoallv, Ineighbor_alltoallv, out, twos, spread, MPI_INT, in, twos, spread, MPI_INT, line)
  CHECK(edges, sides, in, ROOM, Neighbor_alltoallw, Ineighbor_alltoallw, out, twos, large_bytes, ints, in, twos, large_bytes, ints, line)

  MPI_Comm_split(WORLD, rank == 2, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank == 2 ? 0 : 2, 0, &across);
  int root = rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0;
  CHECK(rank == 0 ? 4 : 0, NULL, out, rank == 2 ? ROOM : 0, Bcast, Ibcast, out, 4, MPI_INT, root, across)
  CHECK(rank == 2 ? 4 : 0, NULL, in, rank == 0 ? ROOM : 0, Reduce, Ireduce, out, in, 4, MPI_INT, MPI_SUM, root, across)
  CHECK(2, NULL, in, ROOM, Allgather, Iallgather, out, 2, MPI_INT, in, 2, MPI_INT, across)
#if MPI_VERSION >= 4
  refill(6, pairs);
  echo(GIVEN, out, ROOM);
  MPI_Count large_twos[] = {2, 2, 2};
  MPI_Aint large_spread[] = {0, 5, 10};
  MPI_Alltoallv_c(out, large_twos, large_spread, MPI_INT, in, large_twos, large_spread, MPI_INT, WORLD);
  echo(TAKEN, in, ROOM);
#endif
}

/* One element of 256 MB, which reads the same megabyte again and again. */
static void huge(void) {
  static char memory[1 << 20];
  struct rusage before, after;
  MPI_Datatype type = MADE(MPI_Type_create_hvector, 256, sizeof memory, 0, MPI_CHAR);
  MPI_Type_commit(&type);
  getrusage(RUSAGE_SELF, &before);
  MPI_Bcast(memory, 1, type, 0, SELF);
  getrusage(RUSAGE_SELF, &after);
  if (after.ru_maxrss - before.ru_maxrss > 32 << 10) exit(1);
}

/* A broadcast to nobody is the one call whose buffer MPI need not touch. The drivers are loaded late. */
static void devices(void) {
  char *memory = mmap(NULL, 4 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory, 4096, PROT_NONE);
  MPI_Bcast(memory, 8, MPI_CHAR, 0, SELF);
  const char *drivers[] = {"./libcuda.so.1", "./libhsa-runtime64.so.1"};
  for (int i = 0; i < 2; i++) {
    char *managed = memory + (i + 1) * 4096;
    *(char **)dlsym(dlopen(drivers[i], RTLD_NOW), "device_page") = managed;
    MPI_Bcast(managed, 8, MPI_CHAR, 0, SELF);
  }
  MPI_Aint addresses[] = {(MPI_Aint)memory + 3 * 4096, (MPI_Aint)memory};
  MPI_Datatype mixed = MADE(MPI_Type_create_hindexed_block, 2, 1, addresses, MPI_INT);
  MPI_Type_commit(&mixed);
  MPI_Bcast(MPI_BOTTOM, 1, mixed, 0, SELF);
  MPI_Bcast(memory + 3 * 4096, 8, MPI_CHAR, 0, SELF);
}

int main(int argc, char **argv) {
  int is_threaded = !strcmp(argv[1], "threads");
  MPI_Init_thread(&argc, &argv, is_threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
  MPI_Comm_rank(WORLD, &rank);
  if (!strcmp(argv[1], "messages")) types(), messages(), huge();
  if (!strcmp(argv[1], "collectives")) collectives();
  if (!strcmp(argv[1], "devices")) devices();
  if (is_threaded) threads();
  return MPI_Finalize();
}
