/* The one file for the samples of all threads of a rank. Only the watcher writes to it. Stacks form a tree whose nodes
 * are written once, so a sample takes a few bytes. */

enum { NODE_SLOTS = 1 << 16, MICROSECOND = 1000 };

static struct {
  struct stream stream;
  struct numbering numbering;
  struct node {
    uint64_t frame;
    uint32_t caller, number;
  } nodes[NODE_SLOTS];
  uint32_t node_count, used_slots;
  /* In microseconds. */
  int64_t time;
  const struct sampled *thread;
} sample_file;

/* Nodes count from 1. */
static uint32_t node_of(uint32_t caller, uint64_t frame) {
  size_t first = mix(mix(0, caller), frame) % NODE_SLOTS, slot = first;
  for (; sample_file.nodes[slot].number; slot = (slot + 1) % NODE_SLOTS) {
    const struct node *node = &sample_file.nodes[slot];
    if (node->frame == frame && node->caller == caller) return node->number;
  }
  if (++sample_file.used_slots > NODE_SLOTS / 4 * 3) {
    /* Forgetting bounds the memory; a stack that comes again is written again. */
    memset(sample_file.nodes, 0, sizeof sample_file.nodes);
    sample_file.used_slots = 1;
    slot = first;
  }
  struct written_frame written = number_frame(&sample_file.numbering, &sample_file.stream, frame);
  uint32_t number = ++sample_file.node_count;
  RECORD(&sample_file.stream, TAG_NODE, number - caller, written.module, written.offset);
  sample_file.nodes[slot] = (struct node){frame, caller, number};
  return number;
}

static int64_t write_stack(const struct sample *sample) {
  uint32_t node = 0;
  for (int i = sample->depth - 1; i >= 0; i--) {
    uint64_t frame = sample->frames[i];
    if (frame & UNPLACED) frame = frame_at(frame & ~UNPLACED);
    node = node_of(node, frame & UNPLACED ? named_frame(UNKNOWN_FUNCTION) : frame);
  }
  return node;
}

static int64_t microseconds_on(uint64_t time) {
  int64_t before = sample_file.time;
  sample_file.time = (int64_t)(time / MICROSECOND);
  return sample_file.time - before;
}

/* The records that follow are about this thread. */
static void turn_to(struct sampled *thread) {
  struct stream *stream = &sample_file.stream;
  if (sample_file.thread != thread || !thread->watched.is_announced) RECORD(stream, TAG_THREAD, thread->number);
  if (!thread->watched.is_announced) RECORD(stream, TAG_BORN, microseconds_on(thread->born));
  thread->watched.is_announced = 1;
  sample_file.thread = thread;
}

static void write_sample(struct sampled *thread, uint64_t time, int state, int64_t weight, int64_t stack) {
  int64_t microseconds = (weight + MICROSECOND / 2) / MICROSECOND;
  turn_to(thread);
  RECORD(&sample_file.stream, TAG_SAMPLE, microseconds_on(time), microseconds * STATES + state, stack);
  thread->watched.latest_stack = stack;
}
