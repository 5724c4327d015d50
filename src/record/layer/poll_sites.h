/* The site of a poll, without unwinding. Unwinding once shows where on the stack each return address lies.
 * A later poll that starts from the same frame, and finds the same addresses there, has the same stack.
 * The innermost address alone would not do: through a binding for Fortran it is the same for all sites. */

enum { PLACE_SLOTS = 1 << 10 };
/* How far below the start of a frame its return address is looked for. On x86-64 it is the first word. */
enum { SEARCHED_WORDS = 512 };

struct return_address {
  const uintptr_t *slot;
  uintptr_t value;
};

struct place {
  const char *call;
  struct frame frame;
  int64_t site;
  int depth;
  struct return_address addresses[];
};

struct places {
  struct place *slots[PLACE_SLOTS];
  /* A spin comes to this one again. */
  const struct place *latest;
  int count;
  /* Some return address was not found, as where the processor signs them. Such places must soon be forgotten. */
  int are_doubtful;
};

static void forget_places(struct places *places) {
  for (int i = 0; i < PLACE_SLOTS; i++) free(places->slots[i]);
  memset(places, 0, sizeof *places);
}

/* It stops at the first difference, so it reads only frames that exist. */
static inline __attribute__((no_sanitize_address)) int is_here(const struct place *place, const char *call,
                                                               struct frame frame) {
  if (place->call != call || place->frame.base != frame.base || place->frame.caller != frame.caller) return 0;
  for (int i = 0; i < place->depth; i++) {
    if (*place->addresses[i].slot != place->addresses[i].value) return 0;
  }
  return 1;
}

struct survey {
  struct place *place;
  const uintptr_t *inner_base;
  int is_doubtful;
};

static __attribute__((no_sanitize_address)) _Unwind_Reason_Code find_return_address(struct _Unwind_Context *context,
                                                                                    void *state) {
  struct survey *survey = state;
  struct place *place = survey->place;
  const uintptr_t *base = (const uintptr_t *)_Unwind_GetCFA(context), *inner_base = survey->inner_base;
  uintptr_t value = _Unwind_GetIP(context);
  survey->inner_base = base;
  if ((uintptr_t)base <= place->frame.base || !value) return _URC_NO_REASON;
  for (const uintptr_t *slot = base - 1; slot >= inner_base && base - slot <= SEARCHED_WORDS; slot--) {
    if (*slot != value) continue;
    place->addresses[place->depth++] = (struct return_address){slot, value};
    return place->depth < DEEPEST_STACK ? _URC_NO_REASON : _URC_END_OF_STACK;
  }
  survey->is_doubtful = 1;
  return _URC_NO_REASON;
}

/* Returns NULL if there is no memory for it. */
static struct place *survey_place(struct places *places, const char *call, struct frame frame, int64_t site) {
  struct survey survey = {malloc(sizeof(struct place) + DEEPEST_STACK * sizeof(struct return_address)), NULL, 0};
  if (!survey.place) return NULL;
  *survey.place = (struct place){call, frame, site, 0};
  if (unwind) _Unwind_Backtrace(find_return_address, &survey);
  places->are_doubtful |= survey.is_doubtful;
  size_t size = sizeof(struct place) + (size_t)survey.place->depth * sizeof(struct return_address);
  struct place *fitted = realloc(survey.place, size);
  return fitted ? fitted : survey.place;
}

static __attribute__((noinline)) int64_t site_of_poll(struct places *places, struct sites *sites, struct stream *stream,
                                                      const char *call, struct frame frame) {
  /* Forgetting bounds the memory. A place that comes again gets the site that it had. */
  if (places->count == PLACE_SLOTS / 2) forget_places(places);
  size_t slot = mix(mix((uintptr_t)call, frame.base), frame.caller) % PLACE_SLOTS;
  for (; places->slots[slot]; slot = (slot + 1) % PLACE_SLOTS) {
    if (!is_here(places->slots[slot], call, frame)) continue;
    places->latest = places->slots[slot];
    return places->latest->site;
  }
  int64_t site = site_number(sites, stream, call);
  places->slots[slot] = survey_place(places, call, frame, site);
  places->count++;
  return site;
}
