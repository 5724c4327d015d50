/* usage: hashing BYTES STRIDE. Prints the median seconds of a memcpy of that many bytes, and of a broadcast of as
 * many to nobody, which is all the recorder's work. They are doubles, so many places apart. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 15, BYTES_OF_BATCH = 64 << 20, MOST_TURNS = 4096 };

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(double *seconds) {
  qsort(seconds, BATCHES, sizeof *seconds, ascending);
  return seconds[BATCHES / 2];
}

/* On some processors memcpy is ten times slower between buffers that are not aligned alike. */
static char *filled(size_t bytes) { return memset(aligned_alloc(4096, (bytes + 4095) / 4096 * 4096), 1, bytes); }

int main(int argc, char **argv) {
  size_t bytes = (size_t)atol(argv[1]), stride = (size_t)atol(argv[2]);
  size_t turns = BYTES_OF_BATCH / bytes < MOST_TURNS ? 1 + BYTES_OF_BATCH / bytes : MOST_TURNS;
  char *from = filled(bytes * stride), *to = filled(bytes);
  double copying[BATCHES], calling[BATCHES];
  MPI_Datatype type;
  MPI_Init(&argc, &argv);
  MPI_Type_vector((int)(bytes / sizeof(double)), 1, (int)stride, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  for (int batch = 0; batch < BATCHES; batch++) {
    double began = MPI_Wtime();
    for (size_t turn = 0; turn < turns; turn++) {
      memcpy(to, from, bytes);
      __asm__ volatile("" : : "r"(to) : "memory");
    }
    double copied = MPI_Wtime();
    for (size_t turn = 0; turn < turns; turn++) MPI_Bcast(from, 1, type, 0, MPI_COMM_WORLD);
    copying[batch] = (copied - began) / (double)turns;
    calling[batch] = (MPI_Wtime() - copied) / (double)turns;
  }
  printf("%.12f %.12f\n", median(copying), median(calling));
  return MPI_Finalize();
}
