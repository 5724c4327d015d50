/* On 4 ranks. In each case rank 1 is 0.2 s late or more, and all waiting is its doing. */
#include <mpi.h>
#include <unistd.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#if OMPI_HAVE_MPI_EXT_PCOLLREQ
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

#define WORLD MPI_COMM_WORLD
enum { LATE = 1, DELAY = 200000, LARGE = 1 << 20 };

static int rank, value;
static char data[LARGE];
static MPI_Comm row, column, across, ring;
static MPI_Win window;
static MPI_File file;
static MPI_Request request;

/* The barrier puts the delay under its case, since a function is seen only from its first MPI call. */
static void dawdle(void) {
  MPI_Barrier(WORLD);
  if (rank == LATE) usleep(DELAY);
}

static void sum(MPI_Comm comm, int count) { MPI_Allreduce(MPI_IN_PLACE, &value, count, MPI_INT, MPI_SUM, comm); }

static MPI_Group only(int member) {
  MPI_Group world, group;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 1, &member, &group);
  return group;
}

/* Rank 2 waits for rank 0, which is a victim itself. */
static void in_a_grid(void) {
  dawdle();
  sum(row, 1);
  sum(column, 1);
}

/* Its name must not make it one of MPI's. */
static void mpi_worker(void) {
  dawdle();
  sum(WORLD, 1);
}

/* The library may pass the data on through rank 1. The rank that gets it there is a victim too. */
static void after_a_broadcast(void) {
  dawdle();
  MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  MPI_Barrier(WORLD);
}

/* The same, for libraries whose tree has another shape. */
static void after_another_broadcast(void) {
  dawdle();
  MPI_Bcast(&value, 1, MPI_INT, 3, WORLD);
  MPI_Barrier(WORLD);
}

/* Some leave the sum before rank 1 has come, which says nothing of their clocks. */
static void after_an_empty_sum(void) {
  dawdle();
  sum(WORLD, 0);
  MPI_Barrier(WORLD);
}

static void across_groups(void) {
  dawdle();
  MPI_Barrier(across);
}

static void in_a_persistent_sum(void) {
  MPI_Allreduce_init(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
  dawdle();
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
}

/* Ranks 2 and 3 come later still, but have no data. All end together. */
static void in_a_sparse_gather(void) {
  dawdle();
  if (rank > LATE) usleep(2 * DELAY);
  MPI_Gatherv(&rank, rank == LATE, MPI_INT, &value, (int[]){0, 1, 0, 0}, (int[4]){0}, MPI_INT, 0, WORLD);
  if (rank <= LATE) usleep(DELAY);
}

static void among_neighbours(void) {
  dawdle();
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, data, 1, MPI_INT, ring);
}

static void in_a_split(void) {
  dawdle();
  MPI_Comm_split(WORLD, 0, 0, &row);
}

static void in_a_duplication(void) {
  dawdle();
  MPI_Comm_dup(WORLD, &row);
}

/* Rank 3 is no member. */
static void in_a_group(void) {
  MPI_Group world, group;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_excl(world, 1, (int[]){3}, &group);
  dawdle();
  if (rank != 3) MPI_Comm_create_group(WORLD, group, 7, &row);
}

static void joining_two_groups(void) {
  dawdle();
  MPI_Intercomm_create(column, 0, WORLD, 1 - rank % 2, 0, &row);
}

static void opening_a_file(void) {
  dawdle();
  MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
}

static void sizing_a_file(void) {
  dawdle();
  MPI_File_set_size(file, 8);
  MPI_File_close(&file);
}

static void detaching_a_buffer(void) {
  static char buffer[2 * LARGE];
  MPI_Buffer_attach(buffer, sizeof buffer);
  dawdle();
  if (rank == 0) MPI_Bsend(data, LARGE, MPI_CHAR, LATE, 0, WORLD);
  if (rank == LATE) MPI_Recv(data, LARGE, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
#if 10 * MPI_VERSION + MPI_SUBVERSION >= 41
  MPI_Buffer_flush();
#endif
  MPI_Buffer_detach(&(void *){NULL}, &value);
}

static void after_a_matching_probe(void) {
  MPI_Message message;
  if (rank == 0) MPI_Send(data, LARGE, MPI_CHAR, LATE, 0, WORLD);
  if (rank != LATE) return;
  MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
  usleep(DELAY);
  MPI_Mrecv(data, LARGE, MPI_CHAR, &message, MPI_STATUS_IGNORE);
}

static void spinning_on_a_test(void) {
  dawdle();
  if (rank == LATE) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
  if (rank != 0) return;
  MPI_Irecv(NULL, 0, MPI_INT, LATE, 0, WORLD, &request);
  for (int is_done = 0; !is_done;) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
}

static void spinning_on_a_probe(void) {
  dawdle();
  if (rank == LATE) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
  if (rank != 0) return;
  for (int is_there = 0; !is_there;) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &is_there, MPI_STATUS_IGNORE);
  MPI_Recv(NULL, 0, MPI_INT, LATE, 0, WORLD, MPI_STATUS_IGNORE);
}

static void at_a_fence(void) {
  MPI_Win_fence(0, window);
  dawdle();
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

static void in_an_epoch(int origin, int target) {
  if (rank == origin) {
    MPI_Win_start(only(target), 0, window);
    MPI_Get(&value, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
  } else if (rank == target) {
    MPI_Win_post(only(origin), 0, window);
    MPI_Win_wait(window);
  }
}

static void for_a_target(void) {
  dawdle();
  in_an_epoch(0, LATE);
}

static void for_an_origin(void) {
  dawdle();
  in_an_epoch(LATE, 0);
}

/* The flush makes sure that the lock is held. */
static void lock(void) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, window);
  MPI_Get(&value, 1, MPI_INT, 3, 0, 1, MPI_INT, window);
  MPI_Win_flush(3, window);
}

static void for_a_lock(void) {
  if (rank == LATE) lock();
  dawdle();
  if (rank == 0) lock();
  if (rank == 0 || rank == LATE) MPI_Win_unlock(3, window);
}

/* The data has gaps, so no library can fetch it without rank 1's help. */
static void overlapping_a_message(void) {
  MPI_Datatype every_other;
  MPI_Type_vector(LARGE / 16, 8, 16, MPI_BYTE, &every_other);
  MPI_Type_commit(&every_other);
  MPI_Barrier(WORLD);
  if (rank == 0) MPI_Recv(data, 1, every_other, LATE, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == LATE) {
    MPI_Isend(data, 1, every_other, 0, 0, WORLD, &request);
    usleep(DELAY);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void overlapping_a_sum(void) {
  MPI_Barrier(WORLD);
  /* Otherwise rank 1 might come last, and finish its part at once. */
  if (rank != LATE) usleep(DELAY / 8);
  MPI_Iallreduce(MPI_IN_PLACE, data, LARGE / 16, MPI_BYTE, MPI_BOR, WORLD, &request);
  if (rank == LATE) usleep(2 * DELAY);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void (*const cases[])(void) = {
    in_a_grid,          mpi_worker,         after_an_empty_sum,     across_groups,      in_a_persistent_sum,
    in_a_sparse_gather, among_neighbours,   in_a_split,             in_a_duplication,   opening_a_file,
    sizing_a_file,      detaching_a_buffer, after_a_matching_probe, spinning_on_a_test, spinning_on_a_probe,
    at_a_fence,         for_a_target,       for_an_origin,          for_a_lock,         after_a_broadcast,
    after_another_broadcast, overlapping_a_message, overlapping_a_sum,
    in_a_group, joining_two_groups,
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_split(WORLD, rank / 2, rank, &row);
  MPI_Comm_split(WORLD, rank % 2, rank, &column);
  MPI_Intercomm_create(row, 0, WORLD, rank < 2 ? 2 : 0, 0, &across);
  MPI_Cart_create(WORLD, 1, (int[]){4}, (int[]){1}, 0, &ring);
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &(int *){NULL}, &window);
  for (unsigned i = 0; i < sizeof cases / sizeof *cases; i++) {
    MPI_Barrier(WORLD);
    cases[i]();
  }
  MPI_Win_free(&window);
  return MPI_Finalize();
}
