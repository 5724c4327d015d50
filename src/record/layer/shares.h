/* Where the data lies that a member gives to a collective, and takes from it. `data_of` has its sizes. */

/* Where a block lies for each peer, unless they follow each other. */
struct placed {
  struct blocks blocks;
  const int *offsets;
  const MPI_Aint *large_offsets;
};

/* `elements` lie before it, if it has no offset of its own. Where each block has its type, offsets count bytes. */
static void add_share(struct buffer *buffer, const struct placed *placed, int at, MPI_Count elements) {
  const struct blocks *blocks = &placed->blocks;
  MPI_Count count = block_count(blocks, at);
  if (count <= 0) return;
  MPI_Count offset = placed->offsets ? placed->offsets[at] : placed->large_offsets ? placed->large_offsets[at] : elements;
  if (blocks->types) {
    add_piece(buffer, blocks->buffer, offset, 0, count, blocks->types[at]);
  } else {
    add_piece(buffer, blocks->buffer, 0, offset, count, blocks->type);
  }
}

/* `ranks` is NULL, or has the peer of each block. */
static void add_shares(struct buffer *buffer, const struct placed *placed, int count, const int *ranks) {
  MPI_Count elements = 0;
  for (int at = 0; at < count; elements += block_count(&placed->blocks, at++)) {
    if (!ranks || ranks[at] != MPI_PROC_NULL) add_share(buffer, placed, at, elements);
  }
}

/* As in `leaf_block`. */
static void add_leaf_share(struct buffer *buffer, struct member member, const struct placed *own,
                           const struct placed *roots) {
  if (member.is_leaf && own->blocks.buffer != MPI_IN_PLACE) {
    add_share(buffer, own, 0, 0);
  } else if (member.is_leaf && member.is_root && !member.is_inter) {
    add_share(buffer, roots, member.rank, member.rank * roots->blocks.count);
  }
}

static void will_join(struct thread *thread, enum flow flow, MPI_Comm comm, const int *root, const struct placed *sent,
                      const struct placed *received) {
  if (communicator(thread, comm) == UNKNOWN_COMMUNICATOR) return;
  struct member member = member_of(comm, root);
  struct buffer *given = &thread->contents->given, *taken = &thread->contents->taken;
  const struct placed *source = sent->blocks.buffer == MPI_IN_PLACE ? received : sent;
  struct placed whole = *received;
  switch (flow) {
    case FLOW_BROADCAST:
      if (member.is_root || member.is_leaf) add_share(member.is_root ? given : taken, sent, 0, 0);
      break;
    case FLOW_REDUCE:
    case FLOW_EXSCAN:
      if (member.is_leaf) add_share(given, source, 0, 0);
      if (flow == FLOW_REDUCE ? member.is_root : member.rank > 0) add_share(taken, received, 0, 0);
      break;
    case FLOW_GATHER:
      add_leaf_share(given, member, sent, received);
      if (member.is_root) add_shares(taken, received, member.peers, NULL);
      break;
    case FLOW_SCATTER:
      if (member.is_root) add_shares(given, sent, member.peers, NULL);
      add_leaf_share(taken, member, received, sent);
      break;
    case FLOW_ALLTOALL:
      add_shares(given, source, member.peers, NULL);
      add_shares(taken, received, member.peers, NULL);
      break;
    case FLOW_REDUCESCATTER:
      whole.blocks.buffer = source->blocks.buffer;
      add_shares(given, &whole, member.size, NULL);
      add_share(taken, received, member.rank, 0);
      break;
  }
}

/* With `gathers`, all neighbours get the same block. */
static void will_join_neighbours(struct thread *thread, int gathers, MPI_Comm comm, const struct placed *sent,
                                 const struct placed *received) {
  if (communicator(thread, comm) == UNKNOWN_COMMUNICATOR) return;
  struct neighbours all = neighbours_in(thread, comm);
  if (!all.sources) return;
  struct buffer *given = &thread->contents->given;
  if (!gathers) add_shares(given, sent, all.destination_count, all.destinations);
  for (int i = 0; gathers && i < all.destination_count && !given->size; i++) {
    if (all.destinations[i] != MPI_PROC_NULL) add_share(given, sent, 0, 0);
  }
  add_shares(&thread->contents->taken, received, all.source_count, all.sources);
  free(all.sources);
}
