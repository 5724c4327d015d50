/* On three ranks, the last accesses the window of the first in every way, and a file. Each access has its own size.
 * tests/formats/recording-2 is a run of this under Open MPI 4.1. */
#include <mpi.h>
#include <unistd.h>

enum { TARGET = 0, ORIGIN = 2 };
/* The window's group is the world backwards. */
enum { TARGET_THERE = 2 };

static int rank, data[16], result[16];
static MPI_Win win;
static MPI_Request request;

static void finish(void) { MPI_Wait(&request, MPI_STATUS_IGNORE); }

static void between_fences(void) {
  MPI_Win_fence(0, win);
  if (rank == ORIGIN) {
    MPI_Put(data, 1, MPI_INT, TARGET_THERE, 10, 1, MPI_INT, win);
    MPI_Put(data, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win);
    MPI_Get(result, 2, MPI_INT, TARGET_THERE, 20, 2, MPI_INT, win);
    MPI_Accumulate(data, 3, MPI_INT, TARGET_THERE, 30, 3, MPI_INT, MPI_SUM, win);
  }
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void under_locks(void) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET_THERE, 0, win);
  MPI_Get_accumulate(data, 0, MPI_INT, result, 4, MPI_INT, TARGET_THERE, 40, 4, MPI_INT, MPI_NO_OP, win);
  MPI_Win_flush_local(TARGET_THERE, win);
  MPI_Fetch_and_op(data, result, MPI_SHORT, TARGET_THERE, 50, MPI_SUM, win);
  MPI_Compare_and_swap(data, data + 2, result + 2, MPI_LONG_LONG, TARGET_THERE, 60, win);
  MPI_Win_unlock(TARGET_THERE, win);
  MPI_Win_lock_all(0, win);
  MPI_Rput(data, 5, MPI_INT, TARGET_THERE, 70, 5, MPI_INT, win, &request);
  finish();
  MPI_Rget(result, 6, MPI_INT, TARGET_THERE, 80, 6, MPI_INT, win, &request);
  finish();
  MPI_Raccumulate(data, 7, MPI_INT, TARGET_THERE, 90, 7, MPI_INT, MPI_SUM, win, &request);
  finish();
  MPI_Rget_accumulate(data, 8, MPI_INT, result, 8, MPI_INT, TARGET_THERE, 100, 8, MPI_INT, MPI_SUM, win, &request);
  finish();
  MPI_Win_flush_all(win);
  MPI_Win_unlock_all(win);
}

/* The target ends the first epoch by waiting, and the second by polling. */
static void in_epochs(void) {
  MPI_Group world, peers;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, rank == TARGET ? 2 : 1, rank == TARGET ? (int[]){1, ORIGIN} : (int[]){TARGET}, &peers);
  for (int epoch = 0, is_over = 0; epoch < 2; epoch++) {
    if (rank == TARGET) {
      MPI_Win_post(peers, 0, win);
      if (epoch == 0) MPI_Win_wait(win);
      while (epoch == 1 && !is_over) MPI_Win_test(win, &is_over);
    } else {
      usleep(10000);
      MPI_Win_start(peers, 0, win);
      MPI_Win_complete(win);
    }
  }
}

static void in_a_file(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_SELF, "results.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write(file, data, 11, MPI_CHAR, MPI_STATUS_IGNORE);
  MPI_File_write_at_all(file, 100, data, 3, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_iwrite_at(file, 200, data, 13, MPI_CHAR, &request);
  finish();
  MPI_File_read_all_begin(file, result, 7, MPI_SHORT);
  MPI_File_read_all_end(file, result, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, 5, result, 15, MPI_CHAR, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

int main(int argc, char **argv) {
  int *memory;
  MPI_Comm backwards;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &backwards);
  MPI_Win_allocate(128 * sizeof(int), sizeof(int), MPI_INFO_NULL, backwards, &memory, &win);
  between_fences();
  if (rank == ORIGIN) under_locks();
  /* Nobody has sent anything yet. */
  for (int i = 0, is_found; i < 5; i++) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &is_found, MPI_STATUS_IGNORE);
  MPI_Allreduce(data, result, 9, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 1) MPI_Send(data, 10, MPI_INT, 0, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Recv(result, 10, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  in_epochs();
  MPI_Win_free(&win);
  if (rank == ORIGIN) in_a_file();
  return MPI_Finalize();
}
