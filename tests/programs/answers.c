/* usage: answers SCENE VARIANT, on 3 ranks. The variant, 0 or 1, decides what would differ from run to run. */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define APART __attribute__((noinline))

static int rank, variant;
static volatile double kept;

static APART double sum(double own) {
  double all;
  MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, WORLD); /* sum */
  return kept = all;
}

static APART double shift(double own) {
  MPI_Sendrecv_replace(&own, 1, MPI_DOUBLE, (rank + 1) % 3, 0, (rank + 2) % 3, 0, WORLD, MPI_STATUS_IGNORE); /* shift */
  return kept = own;
}

static APART void report_time(void) {
  double time = variant + rank + 0.5, longest;
  MPI_Allreduce(&time, &longest, 1, MPI_DOUBLE, MPI_MAX, WORLD); /* timing */
  kept = longest;
}

/* Rank 0 gets the values of the others, in the order that the variant says. A sign in a file, which MPI does not
 * see, holds the second sender back. */
static void send_in_turn(double own, int tag) {
  char sign[] = {(char)('0' + tag), 0};
  while (rank == 2 - variant && unlink(sign) != 0) usleep(1000);
  MPI_Ssend(&own, 1, MPI_DOUBLE, 0, tag, WORLD);
  if (rank == 1 + variant) close(creat(sign, 0600));
}

#define RACE(name, tag)                                                                \
  static APART double name(double own) {                                               \
    double got[2] = {0, 0};                                                            \
    if (rank) send_in_turn(own, tag);                                                  \
    for (int i = 0; i < 2 && !rank; i++) {                                             \
      MPI_Recv(&got[i], 1, MPI_DOUBLE, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE); \
    }                                                                                  \
    return kept = got[0] - got[1];                                                     \
  }

RACE(early_race, 1)    /* early race */
RACE(deciding_race, 2) /* deciding race */
RACE(late_race, 3)     /* late race */

static APART double publish(double own) {
  MPI_Bcast(&own, 1, MPI_DOUBLE, 0, WORLD); /* publish */
  return kept = own;
}

static void add_variant(void *from, void *to, int *count, MPI_Datatype *type) {
  (void)count, (void)type;
  *(double *)to += *(double *)from + variant;
}

static void play(const char *scene) {
  double flaw = rank == 1 ? variant : 0, value = 1;
  if (!strcmp(scene, "computes")) {
    value = publish(value);
    for (value = shift(sum(value + flaw)); value < 5; value++) publish(value);
  } else if (!strcmp(scene, "reduces")) {
    MPI_Op add;
    MPI_Op_create(add_variant, 1, &add);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, add, WORLD); /* unsteady */
    shift(value);
  } else if (!strcmp(scene, "races")) {
    early_race(rank);
    value = deciding_race(rank);
    for (int step = 0; step < 2; step++) shift(publish(value));
  } else if (!strcmp(scene, "harmless")) {
    early_race(rank);
    publish(value);
    late_race(rank);
  } else if (!strcmp(scene, "timed-once")) {
    report_time();
    sum(value + flaw);
  } else if (!strcmp(scene, "timed")) {
    for (int step = 0; step < 6; step++) {
      report_time();
      value = sum(shift(value + (step == 3 ? flaw : 0)));
    }
  } else if (!strcmp(scene, "wrapped")) {
    for (int step = 0; step < 6; step++) {
      sum(variant + 0.5); /* wrapped timing */
      value = sum(value + (step == 3 ? flaw : 0)); /* wrapped result */
    }
  } else if (!strcmp(scene, "overwrites")) {
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) MPI_Irecv(&value, 1, MPI_DOUBLE, 1, 0, WORLD, &request); /* overwritten */
    if (rank == 1) MPI_Ssend(&value, 1, MPI_DOUBLE, 0, 0, WORLD);
    MPI_Barrier(WORLD);
    value = variant;
    if (rank == 0) MPI_Wait(&request, &status);
  } else if (!strcmp(scene, "window")) {
    MPI_Win window;
    double *exposed;
    MPI_Win_allocate(sizeof value, 1, MPI_INFO_NULL, WORLD, &exposed, &window);
    *exposed = 0;
    MPI_Win_fence(0, window);
    if (rank == 1) MPI_Put(&flaw, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    publish(*exposed);
    MPI_Win_free(&window);
  }
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  variant = atoi(argv[2]);
  play(argv[1]);
  return MPI_Finalize();
}
