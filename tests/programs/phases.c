/* Two phases in turn. Rank 1 is late in "assemble", and rank 0 in "solve". Work is measured by the CPU clock. */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

static int rank;
static double unit;
static volatile double sink;

static double cpu_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

#define WORK(name) \
  __attribute__((noipa)) void name(double units) { \
    for (double end = cpu_time() + units * unit; cpu_time() < end;) \
      for (int i = 0; i < 4000; i++) sink += i; \
  }
WORK(integrate)
WORK(smooth)
WORK(tidy)

__attribute__((noipa)) void assemble_step(void) {
  integrate(rank == 1 ? 8 : 1);
  MPI_Barrier(MPI_COMM_WORLD);
  sink = 0;
}

__attribute__((noipa)) void solve_step(void) {
  double sum = 0;
  smooth(rank == 0 ? 8 : 4);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  sink = sum;
}

/* Takes the number of steps, and the unit of work in seconds. */
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  unit = atof(argv[2]);
  for (int step = 0, token = 0; step < atoi(argv[1]); step++) {
    MPI_Request request;
    MPI_Pcontrol(1, "assemble");
    /* This message crosses from one phase into the other. */
    if (rank == 0) MPI_Isend(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    assemble_step();
    MPI_Pcontrol(-1, "assemble");
    tidy(2);
    MPI_Pcontrol(1, "solve");
    solve_step();
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Pcontrol(-1, "solve");
  }
  return MPI_Finalize();
}
