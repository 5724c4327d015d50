/* Reads the interpreter's memory. At an MPI call a thread's frames hold still, and are read directly. A sample may find
 * them half built, or freed, so it has the kernel copy them. One system call copies all that the last sample needed,
 * which is most of what the next one needs. */

enum { BLOCK_WORDS = 64, BLOCK_SIZE = BLOCK_WORDS * sizeof(uint64_t), MOST_BLOCKS = 96 };

struct python_memory {
  int is_direct, has_failed;
  int count, latest;
  struct iovec sources[MOST_BLOCKS];
  char is_used[MOST_BLOCKS];
  uint64_t blocks[MOST_BLOCKS][BLOCK_WORDS];
};

static void begin_direct_reading(struct python_memory *memory) {
  memory->is_direct = 1;
  memory->has_failed = 0;
}

static void begin_safe_reading(struct python_memory *memory) {
  int wanted = 0;
  for (int i = 0; i < memory->count; i++) {
    if (memory->is_used[i]) memory->sources[wanted++] = memory->sources[i];
  }
  memset(memory->is_used, 0, sizeof memory->is_used);
  struct iovec all = {memory->blocks, (size_t)wanted * BLOCK_SIZE};
  /* It stops at the first block that is gone. */
  long size = wanted ? syscall(SYS_process_vm_readv, getpid(), &all, 1, memory->sources, wanted, 0) : 0;
  memory->count = size > 0 ? (int)(size / BLOCK_SIZE) : 0;
  memory->is_direct = memory->has_failed = memory->latest = 0;
}

static __attribute__((noinline)) uint64_t copied_word(struct python_memory *memory, uintptr_t address) {
  void *start = (void *)(address - address % BLOCK_SIZE);
  int block = memory->latest;
  if (block >= memory->count || memory->sources[block].iov_base != start) {
    for (block = 0; block < memory->count && memory->sources[block].iov_base != start;) block++;
  }
  if (block == memory->count) {
    if (block == MOST_BLOCKS) block = memory->count = 0;
    if (memory->has_failed || read_safely(memory->blocks[block], (uintptr_t)start, BLOCK_SIZE) != BLOCK_SIZE) {
      memory->has_failed = 1;
      return 0;
    }
    memory->sources[memory->count++] = (struct iovec){start, BLOCK_SIZE};
  }
  memory->is_used[memory->latest = block] = 1;
  return memory->blocks[block][address % BLOCK_SIZE / sizeof(uint64_t)];
}

/* What lies from the address to the end of its word, so that a cast gives a smaller field. 0 if it cannot be read. */
static inline __attribute__((no_sanitize_address)) uint64_t peek(struct python_memory *memory, uintptr_t address) {
  uintptr_t within = address % sizeof(uint64_t);
  return (memory->is_direct ? *(const uint64_t *)(address - within) : copied_word(memory, address)) >> 8 * within;
}
