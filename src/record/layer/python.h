/* Puts Python's frames in the place of the interpreter's. */

struct python_thread {
  pthread_t handle;
  /* Its PyThreadState when it last had frames. */
  uintptr_t state;
};

static void give_up_python(void) {
  __atomic_store_n(&cpython.layout, NULL, __ATOMIC_RELAXED);
  __atomic_store_n(&cpython.unread_version, cpython.version, __ATOMIC_RELEASE);
}

/* Whether a module holds more than Python, as a program does that links it statically. */
static int holds_more_than_python(const struct module *module) {
  char path[PATH_MAX];
  const char *name = realpath(module->name, path) ? strrchr(path, '/') : NULL;
  return name && !strstr(name, "/python") && !strstr(name, "/libpython");
}

/* A program may also link the interpreter, and start it later or never. */
static void find_python(void) {
  const char *(*version_text)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
  int (*is_started)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
  if (!version_text || !is_started || !settings.has_stacks) return;
  const char *version = version_text();
  int major = 0, minor = 0, is_free_threaded = strstr(version, "free-threading") != NULL;
  sscanf(version, "%d.%d", &major, &minor);
  snprintf(cpython.version, sizeof cpython.version, "%.*s%s", (int)strcspn(version, " "), version,
           is_free_threaded ? " (free-threaded)" : "");
  cpython.code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
  cpython.string_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyUnicode_Type");
  cpython.own_thread = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
  cpython.main_interpreter = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyInterpreterState_Main");
  cpython.first_thread = (void *(*)(void *))dlsym(RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
  cpython.is_started = is_started;
  void *evaluator = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
  const ElfW(Sym) *symbol = NULL;
  Dl_info info;
  if (evaluator && dladdr1(evaluator, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol && major == 3 &&
      cpython.own_thread && cpython.main_interpreter && cpython.first_thread) {
    uint64_t start = frame_at((uintptr_t)evaluator + 1);
    cpython.module = module_of(start);
    cpython.is_embedded = !(start & UNPLACED) && holds_more_than_python(&modules.all[cpython.module]);
    cpython.evaluator = (struct bounds){start, start + symbol->st_size};
    for (size_t i = 0; i < sizeof PYTHON_LAYOUTS / sizeof *PYTHON_LAYOUTS; i++) {
      const struct python_layout *layout = &PYTHON_LAYOUTS[i];
      if (layout->minor == minor && layout->is_free_threaded == is_free_threaded) cpython.layout = layout;
    }
  }
  if (!cpython.layout && is_started()) give_up_python();
}

static inline uintptr_t innermost_python_frame(struct python_reader *reader, uintptr_t thread) {
  int minor = reader->layout->minor;
  uintptr_t frame = python_field(reader, thread, reader->layout->thread.frame);
  /* In these two it leads to a _PyCFrame, whose current_frame is its second or its first word. */
  if (frame && (minor == 11 || minor == 12)) frame = python_field(reader, frame, minor == 11 ? sizeof frame : 0);
  return frame;
}

/* The frames that it passes are bounded too, since a broken chain may be a circle. */
static void read_python_frames(struct python_reader *reader, uintptr_t frame) {
  const struct python_layout *layout = reader->layout;
  reader->depth = 0;
  reader->file = 0;
  for (int steps = 0; frame && steps < 2 * DEEPEST_STACK && reader->depth < DEEPEST_STACK; steps++) {
    int is_marker = is_python_marker(reader, frame);
    int is_entry = layout->minor == 11 ? (uint8_t)python_field(reader, frame, layout->frame.entry) : layout->minor <= 10;
    uint64_t found = is_marker ? 0 : python_frame(reader, frame);
    if (found) reader->frames[reader->depth++] = found;
    if (reader->depth && (is_marker || is_entry)) reader->frames[reader->depth - 1] |= CALLED_FROM_C;
    frame = python_field(reader, frame, layout->frame.caller);
  }
  reader->outcome = reader->memory.has_failed ? LOST : frame ? STEPPED : OUTERMOST;
}

/* A build that we do not know may have other offsets. So nothing is read directly before one stack has made sense. */
static __attribute__((noinline)) void prove_python_layout(struct python_reader *reader, uintptr_t thread) {
  begin_safe_reading(&reader->memory);
  uintptr_t frame = innermost_python_frame(reader, thread);
  int is_ours = python_field(reader, thread, reader->layout->thread.id) == (uintptr_t)pthread_self();
  read_python_frames(reader, frame);
  if (!is_ours || reader->outcome == LOST) {
    reader->layout = NULL;
    return give_up_python();
  }
  if (reader->depth) __atomic_store_n(&cpython.is_proven, 1, __ATOMIC_RELAXED);
}

static __attribute__((noinline)) uint64_t read_own_frames(struct python_reader *reader) {
  /* While it shuts down, the interpreter frees the frames of other threads. */
  uintptr_t thread = cpython.is_started() ? (uintptr_t)cpython.own_thread() : 0;
  reader->depth = 0;
  reader->outcome = OUTERMOST;
  if (!thread) return 0;
  if (__atomic_load_n(&cpython.is_proven, __ATOMIC_RELAXED)) {
    begin_direct_reading(&reader->memory);
    read_python_frames(reader, innermost_python_frame(reader, thread));
  } else {
    prove_python_layout(reader, thread);
  }
  uint64_t digest = 0;
  for (int i = 0; i < reader->depth; i++) digest = mix(digest, reader->frames[i]);
  return digest;
}

/* For a thread in an MPI call. Returns a digest of its frames, or 0 without Python. */
static inline uint64_t read_own_python(struct python_reader *reader) {
  reader->layout = __atomic_load_n(&cpython.layout, __ATOMIC_RELAXED);
  return reader->layout ? read_own_frames(reader) : 0;
}

/* 0 unless that state is the thread's and has a frame. A new thread's state has its parent's id until it starts. */
static uintptr_t python_frame_of_thread(struct python_reader *reader, uintptr_t state, pthread_t thread) {
  if (!state || python_field(reader, state, reader->layout->thread.id) != (uintptr_t)thread) return 0;
  return innermost_python_frame(reader, state);
}

/* Python's own way to a thread's state is not safe in a handler, and is of no use to the watcher. */
static uintptr_t find_python_thread(struct python_reader *reader, struct python_thread *thread) {
  enum { MOST_THREADS = 1 << 12 };
  uintptr_t frame = python_frame_of_thread(reader, thread->state, thread->handle);
  void *interpreter = frame ? NULL : cpython.main_interpreter();
  if (!interpreter) return frame;
  reader->memory.has_failed = 0;
  /* From 3.11 on the main interpreter is static, and so is never freed. */
  uintptr_t state = reader->layout->minor <= 10 ? python_field(reader, (uintptr_t)interpreter, PYTHON_FIRST_THREAD)
                                                : (uintptr_t)cpython.first_thread(interpreter);
  for (int i = 0; state && i < MOST_THREADS; i++, state = python_field(reader, state, PYTHON_NEXT_THREAD)) {
    if ((frame = python_frame_of_thread(reader, state, thread->handle))) break;
  }
  thread->state = state;
  return frame;
}

static inline int is_interpreters(uint64_t frame) { return module_of(frame) == cpython.module; }

/* Whether Python may begin here. Where it shares its module with the program, only the evaluator tells. */
static inline int may_begin_python(uint64_t frame) {
  return cpython.is_embedded ? is_within(cpython.evaluator, frame) : is_interpreters(frame);
}

/* A comprehension takes the place of its holder's frame, if that comes next. */
static void add_merged(struct python_reader *reader, int *depth, uint64_t frame) {
  uint64_t *inner = *depth > 0 && *depth <= DEEPEST_STACK ? &reader->merged[*depth - 1] : NULL;
  if (inner && *inner & IN_COMPREHENSION && module_of(*inner) == module_of(frame | IN_COMPREHENSION)) {
    if (!(frame & IN_COMPREHENSION)) *inner &= ~IN_COMPREHENSION;
    return;
  }
  if (*depth < DEEPEST_STACK) reader->merged[*depth] = frame;
  ++*depth;
}

/* Each call of the evaluator gives way to the frames that it runs, so C that calls back into Python keeps its place.
 * Compilers split the evaluator, and we know only its main part: what is left over goes to the outermost place. */
static void merge_python(struct python_reader *reader, struct walk *walk) {
  int is_whole = walk->outcome == OUTERMOST, surplus = 0, depth = 0, next = 0;
  /* The entry of the process may lie in the interpreter's module too. */
  int outermost = walk->depth - 1 - is_whole;
  while (outermost >= 0 && !may_begin_python(walk->frames[outermost])) outermost--;
  if (outermost < 0 && (!reader->depth || is_whole)) return;
  for (int i = 0; i < walk->depth; i++) surplus += is_within(cpython.evaluator, walk->frames[i]);
  for (int i = 0; i < reader->depth; i++) surplus -= (reader->frames[i] & CALLED_FROM_C) != 0;
  /* The innermost call may have no frame yet. */
  int is_starting = surplus > 0 && reader->outcome == OUTERMOST;
  int end = is_whole ? outermost : walk->depth;
  for (int i = 0; i < end; i++) {
    uint64_t frame = walk->frames[i];
    if (!is_interpreters(frame)) add_merged(reader, &depth, frame);
    if (!is_within(cpython.evaluator, frame) || is_starting-- > 0) continue;
    for (uint64_t last = 0; next < reader->depth && !(last & CALLED_FROM_C);) {
      last = reader->frames[next++];
      add_merged(reader, &depth, last & ~CALLED_FROM_C);
    }
  }
  while (next < reader->depth) add_merged(reader, &depth, reader->frames[next++] & ~CALLED_FROM_C);
  if (!reader->depth) add_merged(reader, &depth, frame_in(INTERPRETER_ITSELF, 0));
  for (int i = end + 1; i < walk->depth && reader->outcome == OUTERMOST; i++) add_merged(reader, &depth, walk->frames[i]);
  if (reader->depth || reader->outcome != OUTERMOST) walk->outcome = depth > DEEPEST_STACK ? STEPPED : reader->outcome;
  walk->depth = depth < DEEPEST_STACK ? depth : DEEPEST_STACK;
  for (int i = 0; i < walk->depth; i++) walk->frames[i] = reader->merged[i] & ~IN_COMPREHENSION;
}

/* Adds the frames that `read_own_python` has read. */
static void add_python_to_site(struct python_reader *reader, struct stream *stream, struct walk *walk) {
  const char *unread = __atomic_exchange_n(&cpython.unread_version, NULL, __ATOMIC_ACQUIRE);
  if (unread) write_setup(stream, SETUP_UNREAD_PYTHON, unread);
  if (reader->layout) merge_python(reader, walk);
}

/* For a sample of any thread. */
static void add_python_to_sample(struct python_reader *reader, struct python_thread *thread, struct walk *walk) {
  if (!(reader->layout = __atomic_load_n(&cpython.layout, __ATOMIC_RELAXED))) return;
  int may_be_in_python = walk->outcome != OUTERMOST;
  for (int i = 0; i < walk->depth; i++) may_be_in_python |= may_begin_python(walk->frames[i]);
  if (!may_be_in_python) return;
  begin_safe_reading(&reader->memory);
  read_python_frames(reader, find_python_thread(reader, thread));
  merge_python(reader, walk);
}
