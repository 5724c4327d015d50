/* Walks a stack. Unlike the unwinders of the compiler and of libunwind, it takes no lock, allocates nothing and
 * reads only within the stack. So it may run in a signal's handler, on wrong tables, and on another thread's stack. */

/* All that is known about one value of `cursor.pc`. */
struct rule {
  uintptr_t pc;
  uint64_t frame;
  /* The function is 0 where the module has no tables for it. */
  struct description description;
  uintptr_t call_target;
  int is_ours;
};

enum { RULE_BITS = 9 };

/* A handler may interrupt any other use, so it needs one of its own. */
struct unwinder {
  unsigned generation;
  struct rule rules[1 << RULE_BITS];
};

struct bounds {
  uintptr_t low, high;
};

#define ALL_MEMORY ((struct bounds){1, UINTPTR_MAX})

static struct bounds stack_bounds(pthread_t thread) {
  pthread_attr_t attributes;
  void *low = NULL;
  size_t size = 0;
  if (pthread_getattr_np(thread, &attributes) != 0) return (struct bounds){0, 0};
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return (struct bounds){(uintptr_t)low, (uintptr_t)low + size};
}

static inline int is_within(struct bounds bounds, uintptr_t address) {
  return address >= bounds.low && address < bounds.high;
}

/* 0 for what cannot be read. */
static inline __attribute__((no_sanitize_address)) uintptr_t word_at(struct bounds bounds, uintptr_t address) {
  return address % sizeof address == 0 && is_within(bounds, address) ? *(const uintptr_t *)address : 0;
}

/* The guesses for code that has no tables. The first is for a stub, where a register holds the return address. */
static const struct layout WITHOUT_FRAME = {{FROM_SP, 0, 0}, {UNCHANGED, 0, 0}, {UNCHANGED, 0, 0}};
static const struct layout WITH_FRAME_POINTER = {{FROM_FP, 0, 16}, {FROM_BASE, 0, -8}, {FROM_BASE, 0, -16}};

static __attribute__((noinline)) void learn_rule(struct rule *rule, uintptr_t pc) {
  const struct module *module = module_at(pc - 1);
  *rule = (struct rule){.pc = pc, .frame = frame_at(pc), .call_target = NO_CALL, .is_ours = module && module->is_ours};
  if (!module) return;
  describe(module, pc - 1, &rule->description);
  if (pc - module->start >= LONGEST_CALL) rule->call_target = call_target((const uint8_t *)pc);
}

/* It holds until the next call. */
static inline const struct rule *rule_for(struct unwinder *unwinder, uintptr_t pc) {
  struct rule *rule = &unwinder->rules[pc * 0x9E3779B97F4A7C15u >> (64 - RULE_BITS)];
  if (rule->pc != pc) learn_rule(rule, pc);
  return rule;
}

static inline int is_return_address(struct unwinder *unwinder, uintptr_t pc) {
  const struct rule *rule = rule_for(unwinder, pc);
  return rule->call_target != NO_CALL || rule->description.is_signal_frame;
}

static inline uintptr_t address_of(struct position position, const struct cursor *at, uintptr_t base) {
  enum anchor anchor = position.anchor;
  uintptr_t from = anchor == FROM_BASE ? base : anchor == FROM_SP ? at->sp : anchor == FROM_FP ? at->fp : 0;
  return from ? from + (uintptr_t)(intptr_t)position.offset : 0;
}

enum outcome { STEPPED, OUTERMOST, LOST };

/* Moves to the caller, and tells where its return address lies. Where it is lost, the cursor stays. */
static inline enum outcome step(struct unwinder *unwinder, struct bounds bounds, struct cursor *at, uintptr_t *slot) {
  const struct description own = rule_for(unwinder, at->pc)->description;
  int is_guess = !own.function;
  const struct layout *layout = !is_guess ? &own.layout : at->link ? &WITHOUT_FRAME : &WITH_FRAME_POINTER;
  if (layout->return_address.anchor == UNDEFINED) return OUTERMOST;
  if (is_guess && bounds.high == ALL_MEMORY.high) return LOST;
  uintptr_t base = address_of(layout->base, at, 0);
  if (layout->base.is_indirect) base = word_at(bounds, base);
  int is_in_link = layout->return_address.anchor == UNCHANGED;
  if (!base || (base < at->sp + !is_in_link && !own.is_signal_frame)) return LOST;
  *slot = address_of(layout->return_address, at, base);
  uintptr_t pc = without_signature(is_in_link ? at->link : word_at(bounds, *slot));
  if (!pc || (!own.is_signal_frame && !is_return_address(unwinder, pc))) return LOST;
  uintptr_t fp = layout->fp.anchor == UNCHANGED ? at->fp : word_at(bounds, address_of(layout->fp, at, base));
  *at = (struct cursor){pc + (uintptr_t)own.is_signal_frame, base, fp, 0};
  return STEPPED;
}

/* Whether the call before a return address is one of some other function. A tail call makes it seem so. */
static int calls_another(struct unwinder *unwinder, uintptr_t return_address, uintptr_t function) {
  uintptr_t target = rule_for(unwinder, return_address)->call_target;
  if (!function || target == function || target == NO_CALL || target == INDIRECT_CALL) return 0;
  /* The stubs that lead to other libraries share one description. */
  return rule_for(unwinder, target + 1)->description.function == target;
}

enum { IMPLAUSIBLE = INT_MAX };

/* How many calls do not fit, if `function` returns to the cursor. */
static int misfits(struct unwinder *unwinder, struct bounds bounds, uintptr_t function, struct cursor at) {
  enum outcome outcome = STEPPED;
  uintptr_t slot;
  int count = 0;
  for (int depth = 0; depth < DEEPEST_STACK && outcome == STEPPED; depth++) {
    count += calls_another(unwinder, at.pc, function);
    function = rule_for(unwinder, at.pc)->description.function;
    outcome = step(unwinder, bounds, &at, &slot);
  }
  return outcome == OUTERMOST ? count : IMPLAUSIBLE;
}

/* The tables fail where they need the frame pointer of a blocked thread, which the kernel does not tell, and in
 * kernels of BLAS that move the stack without saying so. The return address is then looked for. Old ones lie
 * about too, so it takes a call of this very function, or else the nearest that leads best to the stack's end. */
static __attribute__((noinline)) enum outcome search_caller(struct unwinder *unwinder, struct bounds bounds,
                                                            struct cursor *at) {
  enum { FURTHEST = 128 << 10, MOST_POINTERS = 256, MOST_TRIALS = 16, ADDRESS_BITS = 47, LOWEST_CODE = 1 << 16 };
  const struct description lost = rule_for(unwinder, at->pc)->description;
  uintptr_t end = bounds.high - at->sp > FURTHEST ? at->sp + FURTHEST : bounds.high;
  int pointers = 0, trials = 0, fewest = IMPLAUSIBLE;
  for (uintptr_t slot = at->sp; CALL_PUSHES_ADDRESS && slot < end && pointers < MOST_POINTERS; slot += sizeof slot) {
    uintptr_t pc = word_at(bounds, slot);
    if (pc < LOWEST_CODE || pc >> ADDRESS_BITS || is_within(bounds, pc)) continue;
    pointers++;
    if (!is_return_address(unwinder, pc)) continue;
    uintptr_t fp = lost.layout.fp.anchor == UNCHANGED ? 0 : word_at(bounds, slot - sizeof slot);
    struct cursor caller = {pc, slot + sizeof slot, fp, 0};
    if (lost.function && rule_for(unwinder, pc)->call_target == lost.function) {
      *at = caller;
      return STEPPED;
    }
    int count = fewest > 0 && trials++ < MOST_TRIALS ? misfits(unwinder, bounds, lost.function, caller) : IMPLAUSIBLE;
    if (count < fewest) {
      *at = caller;
      fewest = count;
    }
  }
  return fewest == IMPLAUSIBLE ? LOST : STEPPED;
}

struct walk {
  struct bounds bounds;
  /* The result then depends on what lies about in the stack. */
  int may_search;
  /* Both have room for DEEPEST_STACK, the innermost first. The slots of the return addresses may be NULL. */
  uint64_t *frames;
  uintptr_t *slots;
  int depth, slot_count;
  /* STEPPED if there were too many frames. */
  enum outcome outcome;
};

/* Adds the frames from the cursor outwards, but for our own. */
static void unwind(struct unwinder *unwinder, struct walk *walk, struct cursor at) {
  unsigned generation = __atomic_load_n(&modules.generation, __ATOMIC_ACQUIRE);
  if (unwinder->generation != generation) memset(unwinder, 0, sizeof *unwinder);
  unwinder->generation = generation;
  walk->outcome = STEPPED;
  for (int steps = walk->depth; steps < DEEPEST_STACK && walk->outcome == STEPPED; steps++) {
    const struct rule *rule = rule_for(unwinder, at.pc);
    if (!rule->is_ours) walk->frames[walk->depth++] = rule->frame;
    uintptr_t slot = 0;
    walk->outcome = step(unwinder, walk->bounds, &at, &slot);
    if (walk->outcome == LOST && walk->may_search) walk->outcome = search_caller(unwinder, walk->bounds, &at);
    if (walk->slots && walk->outcome == STEPPED) walk->slots[walk->slot_count++] = slot;
  }
}
