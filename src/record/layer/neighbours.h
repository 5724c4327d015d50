/* Neighbourhood collectives, with the edges that carry data. */

/* In the order of the blocks of a buffer. Both lists lie in the memory of `sources`. */
struct neighbours {
  int source_count, destination_count;
  int *sources, *destinations;
};

static struct neighbours cartesian_neighbours(struct thread *thread, MPI_Comm comm) {
  int dimensions = 0;
  PMPI_Cartdim_get(comm, &dimensions);
  int *ranks = room_for_ranks(thread, 2 * (size_t)dimensions);
  for (int i = 0; ranks && i < dimensions; i++) PMPI_Cart_shift(comm, i, 1, &ranks[2 * i], &ranks[2 * i + 1]);
  return (struct neighbours){2 * dimensions, 2 * dimensions, ranks, ranks};
}

static struct neighbours graph_neighbours(struct thread *thread, MPI_Comm comm) {
  int rank = 0, count = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Graph_neighbors_count(comm, rank, &count);
  int *ranks = room_for_ranks(thread, (size_t)count);
  if (ranks && count > 0) PMPI_Graph_neighbors(comm, rank, count, ranks);
  return (struct neighbours){count, count, ranks, ranks};
}

static struct neighbours distributed_neighbours(struct thread *thread, MPI_Comm comm) {
  int in = 0, out = 0, is_weighted = 0;
  PMPI_Dist_graph_neighbors_count(comm, &in, &out, &is_weighted);
  int *ranks = room_for_ranks(thread, 2 * ((size_t)in + (size_t)out));
  if (!ranks) return (struct neighbours){0};
  int *weights = ranks + in + out;
  PMPI_Dist_graph_neighbors(comm, in, ranks, is_weighted ? weights : MPI_UNWEIGHTED, out, ranks + in,
                            is_weighted ? weights + in : MPI_UNWEIGHTED);
  return (struct neighbours){in, out, ranks, ranks + in};
}

/* Has no `sources` if the communicator has no topology. */
static struct neighbours neighbours_in(struct thread *thread, MPI_Comm comm) {
  int topology = MPI_UNDEFINED;
  PMPI_Topo_test(comm, &topology);
  if (topology == MPI_CART) return cartesian_neighbours(thread, comm);
  if (topology == MPI_GRAPH) return graph_neighbours(thread, comm);
  if (topology == MPI_DIST_GRAPH) return distributed_neighbours(thread, comm);
  return (struct neighbours){0};
}

/* Returns their bytes. */
static int64_t write_edges(struct thread *thread, enum access kind, const int *ranks, int count,
                           const struct blocks *blocks) {
  uint64_t sum = 0;
  for (int i = 0; i < count; i++) {
    int64_t bytes = ranks[i] == MPI_PROC_NULL ? 0 : one_block(blocks, i);
    if (bytes > 0) write_access(thread, kind, ranks[i], bytes, 0);
    sum += (uint64_t)bytes;
  }
  return (int64_t)sum;
}

static __attribute__((noinline)) void joins_neighbours(struct thread *thread, MPI_Comm comm, const struct blocks *sent,
                                                       const struct blocks *received) {
  if (!joins(thread, comm, NOBODY)) return;
  struct neighbours neighbours = neighbours_in(thread, comm);
  if (!neighbours.sources) return;
  int64_t given = write_edges(thread, ACCESS_GIVE, neighbours.destinations, neighbours.destination_count, sent);
  int64_t taken = write_edges(thread, ACCESS_TAKE, neighbours.sources, neighbours.source_count, received);
  RECORD(&thread->stream, TAG_DATA, given, taken);
  free(neighbours.sources);
}
