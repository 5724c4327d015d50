/* regressing FUNCTION RANK EVERY: steps of four kinds of work. FUNCTION gets more, on RANK or with -1 on all, and in
 * every EVERY-th step, so that the run takes a quarter longer. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum { STEPS = 100, CELLS = 1 << 21, FUNCTIONS = 4 };
static double field[CELLS];
static volatile double sink;

static APART void forces(long count) {
  double sum = sink;
  for (long i = 0; i < count; i++) sum = sum * 0.999 + 1 / (1.5 + sum * sum);
  sink = sum;
}

static APART void sweep(long count) {
  static long at;
  for (long i = 0; i < count; i++, at = (at + 8) % CELLS) field[at] = 0.5 * field[at] + 1;
}

static APART void gather(long count) {
  static unsigned at = 1;
  double sum = 0;
  for (long i = 0; i < count; i++) sum += field[(at = at * 1664525 + 1013904223) >> 11];
  sink = sum;
}

static APART void branch(long count) {
  static unsigned long value = 27;
  for (long i = 0; i < count; i++) value = value % 2 ? 3 * value + 1 : value > 2 ? value / 2 : (unsigned long)i + 27;
  sink = (double)value;
}

int main(int count, char **words) {
  const char *names[FUNCTIONS] = {"forces", "sweep", "gather", "branch"};
  void (*functions[FUNCTIONS])(long) = {forces, sweep, gather, branch};
  const long sizes[FUNCTIONS] = {400000, 300000, 200000, 400000};
  double times[FUNCTIONS] = {0}, all = 0, sum = 0;
  int rank, slow_rank = atoi(words[2]), every = atoi(words[3]);
  memset(field, 1, sizeof field);
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 1; step <= STEPS; step++) {
    for (int i = 0; i < FUNCTIONS; i++) {
      double began = MPI_Wtime();
      functions[i](sizes[i]);
      times[i] += MPI_Wtime() - began;
      all += MPI_Wtime() - began;
    }
    for (int i = 0; i < FUNCTIONS && step % every == 0; i++) {
      int is_slow = !strcmp(words[1], names[i]) && (slow_rank < 0 || slow_rank == rank);
      if (is_slow) functions[i]((long)(0.25 * every * (double)sizes[i] * all / times[i]));
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
