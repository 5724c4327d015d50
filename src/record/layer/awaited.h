/* Keeps in the header what a wait or a failed poll is for, so that a hang can be explained. Records would cost too much. */

static inline void awaits_requests(struct thread *thread, int count) {
  uint8_t *filter = thread->stream.header->awaited.requests;
  for (int i = 0; i < count; i++) {
    if (thread->requests[i] == MPI_REQUEST_NULL) continue;
    uint64_t hash = mix(0, (uint64_t)(intptr_t)thread->requests[i]);
    uint32_t first = (uint32_t)hash % FILTER_BITS, second = (uint32_t)(hash >> 32) % FILTER_BITS;
    filter[first / 8] |= (uint8_t)(1 << first % 8);
    filter[second / 8] |= (uint8_t)(1 << second % 8);
  }
}

static inline void awaits_message(struct thread *thread, MPI_Comm comm, int from, int tag) {
  struct probed *known = &thread->stream.header->awaited.probed;
  if (!known->communicator_from_1) {
    *known = (struct probed){(int32_t)communicator(thread, comm) + 1, (int32_t)peer(from), (int32_t)any_tag(tag)};
    thread->probed = comm;
  }
  /* The world has every source of any communicator. */
  if (comm != thread->probed) *known = (struct probed){WORLD + 1, ANY, known->tag};
  if (known->source != from) known->source = ANY;
  if (known->tag != tag) known->tag = ANY;
}
