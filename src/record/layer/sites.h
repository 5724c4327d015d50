/* A site is an MPI function with the stack that called it. Each is written once, and numbered. */
#include <execinfo.h>

/* A wrapper's place on the stack: where its frame begins, where it returns to, and its caller's frame pointer. */
struct frame {
  uintptr_t base, caller, callers_fp;
};

#define THIS_FRAME                                                                           \
  ((struct frame){(uintptr_t)__builtin_dwarf_cfa(), (uintptr_t)__builtin_return_address(0), \
                  *(uintptr_t *)__builtin_frame_address(0)})

static inline struct cursor caller_of(const struct frame *frame) {
  return (struct cursor){without_signature(frame->caller), frame->base, frame->callers_fp, 0};
}

enum { SITE_SLOTS = 1 << 13 };

struct sites {
  struct {
    uint64_t hash;
    int64_t number;
  } slots[SITE_SLOTS];
  int64_t count;
  int used_slots;
  /* For each site, a number that is the same in every run. Those that there was no memory for have none. */
  uint64_t *keys;
  int64_t key_room;
  struct numbering numbering;
  struct bounds stack;
  struct unwinder unwinder;
  struct python_reader python;
  /* Kept here, since a thread's stack may be small. */
  uint64_t frames[DEEPEST_STACK];
  uintptr_t return_slots[DEEPEST_STACK];
  struct written_frame written[DEEPEST_STACK];
};

static void unwind_by_library(struct sites *sites, struct walk *walk) {
  void **addresses = (void **)sites->return_slots;
  int depth = backtrace(addresses, DEEPEST_STACK);
  for (int i = 0; i < depth; i++) {
    const struct module *module = module_at((uintptr_t)addresses[i] - 1);
    if (module && !module->is_ours) walk->frames[walk->depth++] = frame_at((uintptr_t)addresses[i]);
  }
  walk->outcome = depth < DEEPEST_STACK ? OUTERMOST : STEPPED;
}

/* A library that was opened just now ends a walk, or gives frames without a module. */
static int may_have_new_code(const struct walk *walk) {
  int may = walk->outcome == LOST || !CAN_UNWIND;
  for (int i = 0; i < walk->depth; i++) may |= (walk->frames[i] & UNPLACED) != 0;
  return may;
}

/* The stack that called a wrapper. */
static struct walk walk_from(struct sites *sites, const struct frame *frame) {
  /* A coroutine's stack has bounds that we do not know, but at a call its tables can be trusted. */
  struct bounds bounds = is_within(sites->stack, frame->base) ? sites->stack : ALL_MEMORY;
  struct walk walk;
  unsigned generation;
  do {
    generation = __atomic_load_n(&modules.generation, __ATOMIC_ACQUIRE);
    walk = (struct walk){.bounds = bounds, .frames = sites->frames, .slots = sites->return_slots, .outcome = OUTERMOST};
    if (!settings.has_stacks) return walk;
    CAN_UNWIND ? unwind(&sites->unwinder, &walk, caller_of(frame)) : unwind_by_library(sites, &walk);
  } while (may_have_new_code(&walk) && refresh_modules() != generation);
  return walk;
}

static uint64_t key_of_frames(const char *call, const struct written_frame *frames, int count) {
  uint64_t key = 0;
  while (*call) key = mix(key, (uint8_t)*call++);
  for (int i = 0; i < count; i++) key = mix(key, (uint64_t)frames[i].offset);
  return key;
}

static void keep_key(struct sites *sites, uint64_t key) {
  uint64_t *more = sites->count == sites->key_room ? realloc(sites->keys, (size_t)(2 * sites->count + 64) * sizeof *more) : NULL;
  if (more) sites->keys = more, sites->key_room = 2 * sites->count + 64;
  if (sites->count < sites->key_room) sites->keys[sites->count] = key;
}

static inline uint64_t key_of_site(const struct sites *sites, int64_t site) {
  return site < sites->key_room ? sites->keys[site] : 0;
}

static void write_site(struct sites *sites, struct stream *stream, const char *call, const struct walk *walk) {
  int count = 0;
  for (int i = 0; i < walk->depth; i++) {
    if (!(walk->frames[i] & UNPLACED)) sites->written[count++] = number_frame(&sites->numbering, stream, walk->frames[i]);
  }
  keep_key(sites, key_of_frames(call, sites->written, count));
  begin_record(stream);
  put_text(stream, call);
  put_number(stream, count);
  for (int i = 0; i < count; i++) {
    put_number(stream, sites->written[i].module);
    put_number(stream, sites->written[i].offset);
  }
  end_record(stream, TAG_SITE);
  if (walk->outcome == STEPPED) put_record(stream, TAG_CUT, NULL, 0);
}

static int64_t site_of_walk(struct sites *sites, struct stream *stream, const char *call, const struct walk *walk) {
  uint64_t hash = mix(0, (uintptr_t)call);
  for (int i = 0; i < walk->depth; i++) hash = mix(hash, walk->frames[i]);
  size_t slot = hash % SITE_SLOTS;
  while (sites->slots[slot].hash != 0 && sites->slots[slot].hash != hash) slot = (slot + 1) % SITE_SLOTS;
  if (sites->slots[slot].hash == hash) return sites->slots[slot].number;
  if (++sites->used_slots > SITE_SLOTS / 2) {
    /* Forgetting bounds the memory; a site that comes again is written again. */
    memset(sites->slots, 0, sizeof sites->slots);
    sites->used_slots = 1;
    slot = hash % SITE_SLOTS;
  }
  write_site(sites, stream, call, walk);
  sites->slots[slot].hash = hash;
  return sites->slots[slot].number = sites->count++;
}
