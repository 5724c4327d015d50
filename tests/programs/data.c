/* On three ranks, runs each collective in all its forms. Arguments that MPI must ignore hold nonsense. */
#include <mpi.h>
#include <stddef.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#if OMPI_HAVE_MPI_EXT_PCOLLREQ
#define PERSISTENT(name) MPIX_##name##_init
#else
#define PERSISTENT(name) MPI_##name##_init
#endif

/* To look at either is to crash, where a type is a pointer. Open MPI does look at the types of non-blocking forms. */
static void *volatile no_array = (void *)8;
static MPI_Datatype no_type;

#define FORMS(name, immediate, ...)                       \
  no_type = (MPI_Datatype)8;                              \
  MPI_##name(__VA_ARGS__);                                \
  no_type = MPI_DATATYPE_NULL;                            \
  MPI_##immediate(__VA_ARGS__, &request);                 \
  MPI_Wait(&request, MPI_STATUS_IGNORE);                  \
  PERSISTENT(name)(__VA_ARGS__, MPI_INFO_NULL, &request); \
  MPI_Start(&request);                                    \
  MPI_Wait(&request, MPI_STATUS_IGNORE);                  \
  MPI_Request_free(&request)

#define WORLD MPI_COMM_WORLD

static int rank, in[64], out[64];
static MPI_Request request;
static const int rising[] = {1, 2, 3}, places[] = {0, 16, 32};

static void with_roots(void) {
  FORMS(Bcast, Ibcast, in, 2, MPI_INT, 1, WORLD);
  FORMS(Reduce, Ireduce, rank == 2 ? MPI_IN_PLACE : out, in, 3, MPI_INT, MPI_SUM, 2, WORLD);
  if (rank == 0) {
    FORMS(Gather, Igather, out, 1, MPI_INT, in, 1, MPI_INT, 0, WORLD);
    FORMS(Gatherv, Igatherv, MPI_IN_PLACE, 99, no_type, in, rising, places, MPI_INT, 0, WORLD);
    FORMS(Scatter, Iscatter, out, 2, MPI_INT, MPI_IN_PLACE, 99, no_type, 0, WORLD);
    FORMS(Scatterv, Iscatterv, out, rising, places, MPI_SHORT, in, 1, MPI_SHORT, 0, WORLD);
  } else {
    FORMS(Gather, Igather, out, 1, MPI_INT, NULL, 99, no_type, 0, WORLD);
    FORMS(Gatherv, Igatherv, out, rank + 1, MPI_INT, NULL, no_array, no_array, no_type, 0, WORLD);
    FORMS(Scatter, Iscatter, NULL, 99, no_type, in, 2, MPI_INT, 0, WORLD);
    FORMS(Scatterv, Iscatterv, NULL, no_array, no_array, no_type, in, rank + 1, MPI_SHORT, 0, WORLD);
  }
}

static void without_roots(void) {
  const int mine[] = {rank + 1, rank + 1, rank + 1}, ones[] = {1, 1, 1};
  const MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT}, my_types[] = {types[rank], types[rank], types[rank]};
  const MPI_Datatype shorts[] = {MPI_SHORT, MPI_SHORT, MPI_SHORT};
  FORMS(Allreduce, Iallreduce, MPI_IN_PLACE, in, 5, MPI_INT, MPI_SUM, WORLD);
  FORMS(Allgather, Iallgather, out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
  FORMS(Allgatherv, Iallgatherv, MPI_IN_PLACE, 99, no_type, in, rising, places, MPI_INT, WORLD);
  FORMS(Alltoall, Ialltoall, MPI_IN_PLACE, 99, no_type, in, 2, MPI_INT, WORLD);
  FORMS(Alltoallv, Ialltoallv, out, rising, places, MPI_INT, in, mine, places, MPI_INT, WORLD);
  FORMS(Alltoallv, Ialltoallv, MPI_IN_PLACE, no_array, no_array, no_type, in, ones, places, MPI_INT, WORLD);
  FORMS(Alltoallw, Ialltoallw, MPI_IN_PLACE, no_array, no_array, no_array, in, ones, places, shorts, WORLD);
  FORMS(Alltoallw, Ialltoallw, out, ones, places, types, in, ones, places, my_types, WORLD);
  FORMS(Reduce_scatter, Ireduce_scatter, out, in, rising, MPI_INT, MPI_SUM, WORLD);
  FORMS(Reduce_scatter_block, Ireduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, WORLD);
  FORMS(Scan, Iscan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
  FORMS(Exscan, Iexscan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
}

/* Ranks 0 and 1 are one group, and rank 2 the other. */
static void across_groups(void) {
  MPI_Comm group, across;
  MPI_Comm_split(WORLD, rank / 2, rank, &group);
  MPI_Intercomm_create(group, 0, WORLD, rank == 2 ? 0 : 2, 0, &across);
  FORMS(Gather, Igather, out, 3, MPI_INT, in, 3, MPI_INT, rank == 2 ? MPI_ROOT : 0, across);
  FORMS(Allgather, Iallgather, out, 1, MPI_INT, in, 1, MPI_INT, across);
  FORMS(Reduce_scatter_block, Ireduce_scatter_block, out, in, rank == 2 ? 2 : 1, MPI_INT, MPI_SUM, across);
  /* Rank 1 is the root, and rank 0 stands by. */
  int root = (int[]){MPI_PROC_NULL, MPI_ROOT, 1}[rank];
  FORMS(Bcast, Ibcast, in, 5, MPI_INT, root, across);
  FORMS(Reduce, Ireduce, out, in, 6, MPI_INT, MPI_SUM, root, across);
  if (rank == 1) {
    FORMS(Gatherv, Igatherv, NULL, 99, no_type, in, rising, places, MPI_INT, root, across);
    FORMS(Scatterv, Iscatterv, out, rising, places, MPI_SHORT, NULL, 99, no_type, root, across);
  } else {
    FORMS(Gatherv, Igatherv, out, 1, rank ? MPI_INT : no_type, NULL, no_array, no_array, no_type, root, across);
    FORMS(Scatterv, Iscatterv, NULL, no_array, no_array, no_type, in, 1, rank ? MPI_SHORT : no_type, root, across);
  }
}

static void among_neighbours(void) {
  MPI_Comm line, star, ring;
  MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
  FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, out, rising, places, MPI_INT, in, ((int[]){2, 1}), places, MPI_INT, line);
  MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &star);
  FORMS(Neighbor_allgather, Ineighbor_allgather, out, 3, MPI_INT, in, 3, MPI_INT, star);
  int before = (rank + 2) % 3, after = (rank + 1) % 3;
  MPI_Dist_graph_create_adjacent(WORLD, 1, &before, rising, 1, &after, rising, MPI_INFO_NULL, 0, &ring);
  /* The edge from rank 0 carries nothing. */
  const MPI_Aint start = 0;
  const MPI_Datatype type = MPI_CHAR;
  FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, out, &rank, &start, &type, in, &before, &start, &type, ring);
}

/* Three times, as the others. */
static void with_large_counts(void) {
  for (int i = 0; i < 3; i++) {
#if MPI_VERSION >= 4
    MPI_Allgatherv_c(out, rank + 1, MPI_CHAR, in, (MPI_Count[]){1, 2, 3}, (MPI_Aint[]){0, 8, 16}, MPI_CHAR, WORLD);
#else
    MPI_Allgatherv(out, rank + 1, MPI_CHAR, in, rising, places, MPI_CHAR, WORLD);
#endif
  }
}

/* Only this communicator returns errors, so a question about a bad argument would abort. */
static int expects_errors(void) {
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  return MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, comm) != MPI_SUCCESS &&
         MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, 77, comm) != MPI_SUCCESS &&
         MPI_Allgather(out, 1, MPI_DATATYPE_NULL, in, 1, MPI_DATATYPE_NULL, comm) != MPI_SUCCESS;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  with_roots();
  without_roots();
  across_groups();
  among_neighbours();
  with_large_counts();
  int has_errors = expects_errors();
  MPI_Finalize();
  return !has_errors;
}
