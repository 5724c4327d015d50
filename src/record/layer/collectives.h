/* The data that a member gives to a collective and takes from it, its own share included.
 * An argument that MPI ignores on this member may hold anything, and is not looked at. */

/* A buffer, as one block for each peer. There is one count and one type for all, or an array of either. */
struct blocks {
  const void *buffer;
  MPI_Count count;
  const int *counts;
  const MPI_Count *large_counts;
  MPI_Datatype type;
  const MPI_Datatype *types;
};

static MPI_Count block_count(const struct blocks *blocks, int at) {
  return blocks->counts ? blocks->counts[at] : blocks->large_counts ? blocks->large_counts[at] : blocks->count;
}

static int64_t one_block(const struct blocks *blocks, int at) {
  MPI_Count count = block_count(blocks, at);
  return count > 0 ? bytes_of(count, blocks->types ? blocks->types[at] : blocks->type) : 0;
}

static int64_t all_blocks(const struct blocks *blocks, int peers) {
  if (!blocks->counts && !blocks->large_counts) return (int64_t)((uint64_t)peers * (uint64_t)one_block(blocks, 0));
  /* With one type, MPI is asked for its size only once. */
  uint64_t sum = 0;
  for (int i = 0; i < peers; i++) sum += (uint64_t)(blocks->types ? one_block(blocks, i) : block_count(blocks, i));
  return blocks->types ? (int64_t)sum : bytes_of((MPI_Count)sum, blocks->type);
}

struct member {
  int rank, size, is_inter;
  /* The size of the group that it exchanges data with. */
  int peers;
  /* Without a root each member is both. A root is its own leaf too, except across two groups. */
  int is_root, is_leaf;
};

static struct member member_of(MPI_Comm comm, const int *root) {
  struct member member = {0};
  PMPI_Comm_rank(comm, &member.rank);
  PMPI_Comm_size(comm, &member.size);
  PMPI_Comm_test_inter(comm, &member.is_inter);
  member.peers = member.size;
  if (member.is_inter) PMPI_Comm_remote_size(comm, &member.peers);
  member.is_root = !root || *root == (member.is_inter ? MPI_ROOT : member.rank);
  member.is_leaf = !root || (*root != MPI_ROOT && *root != MPI_PROC_NULL);
  return member;
}

/* A leaf's block in a gather or a scatter. In place, it is where the root has it. */
static int64_t leaf_block(struct member member, const struct blocks *own, const struct blocks *roots) {
  if (!member.is_leaf) return 0;
  if (own->buffer != MPI_IN_PLACE) return one_block(own, 0);
  return member.is_root && !member.is_inter ? one_block(roots, member.rank) : 0;
}

enum flow { FLOW_BROADCAST, FLOW_REDUCE, FLOW_EXSCAN, FLOW_GATHER, FLOW_SCATTER, FLOW_ALLTOALL, FLOW_REDUCESCATTER };

struct data {
  int64_t given, taken;
};

static struct data data_of(enum flow flow, struct member member, const struct blocks *sent,
                           const struct blocks *received) {
  int64_t bytes;
  switch (flow) {
    case FLOW_BROADCAST:
      if (member.is_root) return (struct data){one_block(sent, 0), 0};
      return (struct data){0, member.is_leaf ? one_block(received, 0) : 0};
    case FLOW_REDUCE:
      bytes = member.is_leaf || member.is_root ? one_block(sent, 0) : 0;
      return (struct data){member.is_leaf ? bytes : 0, member.is_root ? bytes : 0};
    case FLOW_EXSCAN:
      bytes = one_block(sent, 0);
      return (struct data){bytes, member.rank > 0 ? bytes : 0};
    case FLOW_GATHER:
      return (struct data){leaf_block(member, sent, received), member.is_root ? all_blocks(received, member.peers) : 0};
    case FLOW_SCATTER:
      return (struct data){member.is_root ? all_blocks(sent, member.peers) : 0, leaf_block(member, received, sent)};
    case FLOW_ALLTOALL:
      bytes = all_blocks(received, member.peers);
      return (struct data){sent->buffer == MPI_IN_PLACE ? bytes : all_blocks(sent, member.peers), bytes};
    case FLOW_REDUCESCATTER:
      /* Its counts are those of the member's own group, also across two. */
      return (struct data){all_blocks(received, member.size), one_block(received, member.rank)};
  }
  return (struct data){0, 0};
}

/* `root` is NULL for a collective that has none. */
static __attribute__((noinline)) void joins_with_data(struct thread *thread, enum flow flow, MPI_Comm comm,
                                                      const int *root, const struct blocks *sent,
                                                      const struct blocks *received) {
  if (!joins(thread, comm, root ? peer(*root) : NOBODY)) return;
  struct data data = data_of(flow, member_of(comm, root), sent, received);
  RECORD(&thread->stream, TAG_DATA, data.given, data.taken);
}
