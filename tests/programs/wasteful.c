/* wasteful flood|polls|file: two ranks that waste their time, within the phase 1. */
#include <mpi.h>
#include <string.h>

int main(int count, char **words) {
  static char block[4100];
  int rank, flag;
  MPI_File file;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_File_open(MPI_COMM_WORLD, "data.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_Pcontrol(1);
  for (int i = 0; i < 200000 && !strcmp(words[1], "flood"); i++) {
    if (rank == 0) MPI_Send(block, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(block, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < 500000 && !strcmp(words[1], "polls"); i++) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < 10000 && !strcmp(words[1], "file"); i++) {
    MPI_File_write_at(file, (2 * i + rank) * sizeof block, block, sizeof block, MPI_BYTE, MPI_STATUS_IGNORE);
  }
  MPI_Pcontrol(0);
  MPI_File_close(&file);
  return MPI_Finalize();
}
