/* Cases for DUMPI to trace, on four ranks. Each message holds its sender, and its receiver prints it as
 * "sender receiver tag bytes", so the output is the truth about the trace. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE
enum { RANKS = 4, ROOM = 64 };
static int rank, out[ROOM];

static void tell(const int *got, int tag, int bytes) {
  printf("%d %d %d %d\n", got[0], rank, tag, bytes);
  fflush(stdout);
}

static void tell_status(const int *got, const MPI_Status *status) {
  int bytes;
  PMPI_Get_count(status, MPI_BYTE, &bytes);
  tell(got, status->MPI_TAG, bytes);
}

/* Between two groups, each member talks with the one of its own number. */
static void ring(MPI_Comm comm, int tag) {
  int own, size, is_inter, got[ROOM];
  MPI_Status status;
  if (comm == MPI_COMM_NULL) return;
  PMPI_Comm_rank(comm, &own), PMPI_Comm_size(comm, &size), PMPI_Comm_test_inter(comm, &is_inter);
  MPI_Sendrecv(out, 1 + own, MPI_INT, is_inter ? own : (own + 1) % size, tag, got, ROOM, MPI_INT, MPI_ANY_SOURCE, tag, comm,
               &status);
  tell_status(got, &status);
  MPI_Barrier(comm);
}

static void communicators(void) {
  MPI_Comm half, copy, made, grid, row, bridge, merged;
  MPI_Group all, some, others, both;
  MPI_Comm_split(WORLD, rank % 2, -rank, &half), ring(half, 1);
  MPI_Comm_dup(half, &copy), ring(copy, 2), MPI_Comm_free(&copy);
  MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 5, rank * 3 % 4, &made), ring(made, 3);
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 2, (int[]){3, 0}, &some);
  MPI_Group_range_excl(all, 1, (int[][3]){{3, 1, -2}}, &others);
  MPI_Group_union(some, others, &both), MPI_Comm_create(WORLD, both, &made), ring(made, 4);
  MPI_Group_difference(all, some, &both), MPI_Comm_create(WORLD, both, &made), ring(made, 5);
  MPI_Group_intersection(some, all, &both), MPI_Comm_create(WORLD, both, &made), ring(made, 6);
  MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 1, &grid), ring(grid, 7);
  MPI_Cart_sub(grid, (int[]){1, 0}, &row), ring(row, 8);
  MPI_Cart_sub(grid, (int[]){0, 1}, &row), ring(row, 9);
  MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &grid), ring(grid, 10);
  MPI_Intercomm_create(half, 0, WORLD, rank % 2 ? 2 : 3, 99, &bridge), ring(bridge, 11);
  MPI_Bcast(out + 1, 5, MPI_INT, rank == 2 ? MPI_ROOT : rank == 0 ? MPI_PROC_NULL : 0, bridge);
  MPI_Comm_split(bridge, rank / 2, 0, &made), ring(made, 12);
  MPI_Intercomm_merge(bridge, rank % 2 == 0, &merged), ring(merged, 13);
  ring(MPI_COMM_SELF, 14);
}

static void send_as(MPI_Datatype type, int tag) {
  int got[ROOM];
  MPI_Status status;
  MPI_Type_commit(&type);
  MPI_Sendrecv(out, 2, type, rank ^ 1, tag, got, ROOM, MPI_INT, rank ^ 1, tag, WORLD, &status);
  tell_status(got, &status);
  MPI_Type_free(&type);
}

/* MPI gives each the handle of the one before. */
static void datatypes(void) {
  MPI_Datatype type;
  MPI_Type_contiguous(3, MPI_INT, &type), send_as(type, 20);
  MPI_Type_vector(2, 2, 3, MPI_INT, &type), send_as(type, 21);
  MPI_Type_indexed(2, (int[]){1, 4}, (int[]){0, 2}, MPI_INT, &type), send_as(type, 22);
  MPI_Type_create_struct(2, (int[]){1, 3}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, MPI_2INT}, &type), send_as(type, 23);
  MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){2, 3}, (int[]){0, 0}, MPI_ORDER_C, MPI_INT, &type), send_as(type, 24);
  MPI_Type_dup(MPI_INT, &type), send_as(type, 25);
}

static void requests(void) {
  int got[3][ROOM], next = (rank + 1) % RANKS, before = (rank + RANKS - 1) % RANKS, flag, index, done, indices[3];
  MPI_Request all[3];
  MPI_Status status, statuses[3];
  MPI_Recv_init(got[0], ROOM, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, &all[0]);
  MPI_Send_init(out, 2, MPI_INT, next, 30, WORLD, &all[1]);
  for (int turn = 0; turn < 2; turn++) MPI_Startall(2, all), MPI_Waitall(2, all, statuses), tell_status(got[0], statuses);
  MPI_Wait(&all[0], NO_STATUS), MPI_Request_free(&all[0]), MPI_Request_free(&all[1]);

  for (int ignores = 0; ignores < 2; ignores++) {
    MPI_Irecv(got[0], ROOM, MPI_INT, before, 31, WORLD, all), MPI_Cancel(all), MPI_Wait(all, ignores ? NO_STATUS : &status);
  }
  MPI_Barrier(WORLD);
  for (int way = 0; way < 5; way++) {
    for (int i = 0; i < 3; i++) MPI_Irecv(got[i], ROOM, MPI_INT, before, 31 + i, WORLD, &all[i]);
    if (way == 4) MPI_Testall(3, all, &flag, statuses);
    MPI_Barrier(WORLD);
    for (int i = 2; i >= 0; i--) MPI_Send(out, 1 + way, MPI_INT, next, 31 + i, WORLD);
    for (int left = 3; left > 0; left -= done) {
      if (way == 0) MPI_Waitany(3, all, indices, statuses), done = 1;
      if (way == 1) MPI_Testany(3, all, indices, &done, statuses);
      if (way == 2) MPI_Waitsome(3, all, &done, indices, statuses);
      if (way == 3) MPI_Testsome(3, all, &done, indices, statuses);
      if (way == 4) indices[0] = left - 1, MPI_Test(&all[left - 1], &done, statuses);
      for (int i = 0; i < done; i++) tell_status(got[indices[i]], &statuses[i]);
      if (!done) usleep(5000);
    }
    MPI_Waitany(3, all, &index, &status);
  }
  MPI_Isend(out, 7, MPI_INT, next, 34, WORLD, all);
  MPI_Probe(MPI_ANY_SOURCE, 34, WORLD, &status);
  MPI_Recv(got[0], ROOM, MPI_INT, status.MPI_SOURCE, 34, WORLD, NO_STATUS), tell_status(got[0], &status);
  MPI_Wait(all, NO_STATUS);
}

/* The sends leave one answer for each of these. */
static void ignored_statuses(void) {
  int got[ROOM], next = rank + 1 < RANKS ? rank + 1 : MPI_PROC_NULL, before = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  MPI_Request request;
  MPI_Status status;
  MPI_Comm own;
  MPI_Comm_dup(WORLD, &own);
  for (int ignores = 0; ignores < 2; ignores++) {
    MPI_Irecv(got, ROOM, MPI_INT, before, 40, WORLD, &request), MPI_Send(out, 1, MPI_INT, next, 40, WORLD);
    MPI_Wait(&request, ignores ? NO_STATUS : &status);
    if (rank > 0) tell(got, 40, 4);
  }
  MPI_Sendrecv(out, 2, MPI_INT, rank ^ 2, 41, got, ROOM, MPI_INT, MPI_ANY_SOURCE, 41, WORLD, NO_STATUS), tell(got, 41, 8);
  for (int tag = 44; tag > 41; tag--) {
    MPI_Sendrecv(out, tag, MPI_INT, rank ^ 1, tag, got, ROOM, MPI_INT, rank ^ 1, MPI_ANY_TAG, own, NO_STATUS);
    tell(got, tag, 4 * tag);
  }
}

static void collectives(void) {
  int got[ROOM], counts[] = {1, 2, 3, 4}, places[] = {0, 4, 8, 12}, same[] = {rank + 1, rank + 1, rank + 1, rank + 1};
  MPI_Bcast(got, 3, MPI_INT, 1, WORLD);
  MPI_Reduce(out, got, 2, MPI_DOUBLE, MPI_SUM, 2, WORLD);
  MPI_Gather(rank == 3 ? MPI_IN_PLACE : out, rank == 3 ? 0 : 2, MPI_INT, got, 2, MPI_INT, 3, WORLD);
  MPI_Scatterv(out, counts, places, MPI_INT, got, rank + 1, MPI_INT, 0, WORLD);
  MPI_Allgatherv(out, rank + 1, MPI_INT, got, counts, places, MPI_INT, WORLD);
  MPI_Alltoallv(out, counts, places, MPI_INT, got, same, places, MPI_INT, WORLD);
  MPI_Reduce_scatter(out, got, counts, MPI_INT, MPI_SUM, WORLD);
  MPI_Exscan(out, got, 1, MPI_INT, MPI_SUM, WORLD);
}

static void windows_and_files(void) {
  static int memory[ROOM];
  MPI_Win window;
  MPI_Group all, partner;
  MPI_File file;
  MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window), MPI_Put(out, 2, MPI_INT, rank ^ 1, 6, 2, MPI_INT, window), MPI_Win_fence(0, window);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Accumulate(out, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_MAX, window), MPI_Win_unlock(0, window);
  MPI_Barrier(WORLD);
  MPI_Win_get_group(window, &all), MPI_Group_incl(all, 1, (int[]){rank ^ 2}, &partner);
  MPI_Win_post(partner, 0, window), MPI_Win_start(partner, 0, window);
  MPI_Get(out + 8, 3, MPI_INT, rank ^ 2, 0, 3, MPI_INT, window);
  MPI_Win_complete(window), MPI_Win_wait(window), MPI_Win_free(&window);
  MPI_File_open(WORLD, "scratch", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 20 * rank, out, 5, MPI_INT, NO_STATUS), MPI_File_close(&file);
}

static void *finish(void *request) {
  MPI_Wait(request, NO_STATUS);
  return NULL;
}

static void threads(void) {
  int got[ROOM];
  MPI_Request request;
  pthread_t thread;
  MPI_Irecv(got, ROOM, MPI_INT, rank ^ 1, 50, WORLD, &request), MPI_Send(out, 1, MPI_INT, rank ^ 1, 50, WORLD);
  pthread_create(&thread, NULL, finish, &request), pthread_join(thread, NULL), tell(got, 50, 4);
}

/* The ranks send in the order that `first` begins. */
static __attribute__((noinline)) void gather_in_any_order(int first, MPI_Status *status) {
  int got[ROOM];
  MPI_Request request;
  if (rank > 0) usleep(100000 * (1 + (rank + 3 - first) % 3)), MPI_Send(out, 1, MPI_INT, 0, 60, WORLD);
  for (int i = 1; i < RANKS && rank == 0; i++) {
    MPI_Recv(got, ROOM, MPI_INT, MPI_ANY_SOURCE, 60, WORLD, status); /* the race */
    tell(got, 60, 4);
  }
  MPI_Barrier(WORLD);
  MPI_Irecv(got, ROOM, MPI_INT, rank ^ 1, 60, WORLD, &request), MPI_Send(out, 2, MPI_INT, rank ^ 1, 60, WORLD);
  MPI_Wait(&request, status); /* the wait */
  tell(got, 60, 8);
}

/* DUMPI traces neither of these. */
static void newer_functions(void) {
  MPI_Comm node;
  MPI_Request request;
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node), ring(node, 70);
  MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, NO_STATUS);
}

int main(int count, char **words) {
  int level;
  MPI_Status status;
  if (!strcmp(words[1], "all")) MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &level);
  else MPI_Init(&count, &words);
  MPI_Comm_rank(WORLD, &rank);
  for (int i = 0; i < ROOM; i++) out[i] = rank;
  if (!strcmp(words[1], "all")) communicators(), datatypes(), requests(), ignored_statuses(), collectives(), windows_and_files(), threads();
  if (!strcmp(words[1], "race")) gather_in_any_order(atoi(words[2]), &status);
  if (!strcmp(words[1], "blind")) gather_in_any_order(1, NO_STATUS), newer_functions();
  MPI_Bcast(&level, 1, MPI_INT, 0, WORLD);
  MPI_Finalize();
}
