/* On 4 ranks. Rank 1 is 0.3 s late, in the case that the first argument names, and all waiting is its doing. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IS(name) (strcmp(argv[1], name) == 0)
enum { DELAY = 300000 };
static int rank, value;

static void dawdle(void) { usleep(rank == 1 ? DELAY : 0); }

/* Its name must not make it one of MPI's. */
static __attribute__((noinline)) void mpi_helper(MPI_Comm comm, int count) {
  dawdle();
  MPI_Allreduce(MPI_IN_PLACE, &value, count, MPI_INT, MPI_SUM, comm);
  __asm__ volatile("");
}

int main(int argc, char **argv) {
  MPI_Comm row, column;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_split(WORLD, rank / 2, rank, &row);
  MPI_Comm_split(WORLD, rank % 2, rank, &column);
  MPI_Barrier(WORLD);
  if (IS("grid")) mpi_helper(row, 1), MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, column);
  if (IS("nothing")) mpi_helper(WORLD, 0), MPI_Barrier(WORLD);
  if (IS("split")) dawdle(), MPI_Comm_split(WORLD, 0, 0, &row);
  if (IS("fence")) {
    MPI_Win window;
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &(int *){NULL}, &window);
    dawdle(), MPI_Win_fence(0, window), MPI_Win_free(&window);
  }
  if (IS("file")) {
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    dawdle(), MPI_File_set_size(file, 8), MPI_File_close(&file);
  }
  if (IS("buffered") || IS("matched")) {
    static char data[1 << 20], buffer[2 << 20];
    MPI_Message message;
    MPI_Buffer_attach(buffer, sizeof buffer);
    if (rank == 0) (IS("buffered") ? MPI_Bsend : MPI_Send)(data, sizeof data, MPI_CHAR, 1, 0, WORLD);
    if (rank == 1) MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
    if (rank == 1) dawdle(), MPI_Mrecv(data, sizeof data, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&(void *){NULL}, &value);
  }
  if (IS("sparse")) {
    /* Ranks 2 and 3 come later still, but have no data. All end together. */
    usleep(DELAY * (rank < 2 ? rank : 2));
    MPI_Gatherv(&rank, rank == 1, MPI_INT, &value, (int[]){0, 1, 0, 0}, (int[4]){0}, MPI_INT, 0, WORLD);
    usleep(rank < 2 ? DELAY : 0);
  }
  return MPI_Finalize();
}
