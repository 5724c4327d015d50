/* The site of a call, without unwinding. Unwinding once shows where on the stack each return address lies.
 * A later call that starts from the same frame, and finds the same addresses there, has the same stack.
 * The innermost address alone would not do: through a binding for Fortran it is the same for all sites. */

enum { PLACE_SLOTS = 1 << 12 };
/* These bound the time of a search and the memory, in a recursion that has ever new stacks. */
enum { MOST_PROBES = 32, MOST_ADDRESSES = 1 << 16 };

struct return_address {
  const uintptr_t *slot;
  uintptr_t value;
};

struct place {
  const char *call;
  uintptr_t base, caller;
  /* All of Python's lines call from the same addresses, so this digest of its frames tells them apart. */
  uint64_t python;
  int64_t site;
  int depth;
  struct return_address addresses[];
};

struct places {
  struct place *slots[PLACE_SLOTS];
  int count, address_count;
  /* That of the modules, whose addresses may come to mean other code. */
  unsigned generation;
};

static void forget_places(struct places *places) {
  for (int i = 0; i < PLACE_SLOTS; i++) free(places->slots[i]);
  memset(places, 0, sizeof *places);
}

/* It stops at the first difference, so it reads only frames that exist. */
static inline __attribute__((no_sanitize_address)) int is_here(const struct place *place, const char *call,
                                                               const struct frame *frame) {
  if (place->call != call || place->base != frame->base || place->caller != frame->caller) return 0;
  for (int i = 0; i < place->depth; i++) {
    if (*place->addresses[i].slot != place->addresses[i].value) return 0;
  }
  return 1;
}

/* Returns NULL if there is no memory for it. */
static struct place *new_place(const char *call, const struct frame *frame, uint64_t python, int64_t site,
                               const struct walk *walk) {
  struct place *place = malloc(sizeof *place + (size_t)walk->slot_count * sizeof *place->addresses);
  if (!place) return NULL;
  *place = (struct place){call, frame->base, frame->caller, python, site, walk->slot_count};
  for (int i = 0; i < place->depth; i++) {
    place->addresses[i] = (struct return_address){(const uintptr_t *)walk->slots[i], word_at(walk->bounds, walk->slots[i])};
  }
  return place;
}

/* `room` is NULL if the place is not to be kept. */
static __attribute__((noinline)) int64_t site_of_new_place(struct places *places, struct place **room,
                                                           struct sites *sites, struct stream *stream, const char *call,
                                                           const struct frame *frame, uint64_t python) {
  struct walk walk = walk_from(sites, frame);
  add_python_to_site(&sites->python, stream, &walk);
  int64_t site = site_of_walk(sites, stream, call, &walk);
  if (places->generation != modules.generation || places->count == PLACE_SLOTS / 2 ||
      places->address_count > MOST_ADDRESSES) {
    /* A place that comes again gets the site that it had. */
    forget_places(places);
    places->generation = modules.generation;
  } else if (room && CAN_UNWIND) {
    *room = new_place(call, frame, python, site, &walk);
    places->count++;
    places->address_count += walk.slot_count;
  }
  return site;
}

static inline int64_t site_of_call(struct places *places, struct sites *sites, struct stream *stream, const char *call,
                                   const struct frame *frame) {
  uint64_t python = read_own_python(&sites->python);
  size_t first = mix(mix((uintptr_t)call ^ python, frame->base), frame->caller);
  for (size_t probe = 0; probe < MOST_PROBES && places->generation == modules.generation; probe++) {
    struct place **slot = &places->slots[(first + probe) % PLACE_SLOTS];
    if (!*slot) return site_of_new_place(places, slot, sites, stream, call, frame, python);
    if ((*slot)->python == python && is_here(*slot, call, frame)) return (*slot)->site;
  }
  return site_of_new_place(places, NULL, sites, stream, call, frame, python);
}
