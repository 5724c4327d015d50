/* Turns a place in Python's bytecode into a frame. Its module stands for a function, and its offset is a line. */

enum { INTERPRETER_ITSELF = NAMED_MODULE + 1, SURPLUS_FUNCTION, FIRST_PYTHON_FUNCTION, MOST_PYTHON_FUNCTIONS = 1 << 16 };
/* In bytes. Longer ones are cut. */
enum { LONGEST_PYTHON_NAME = 512, LONGEST_PYTHON_FILE = 1024 };
enum { KNOWN_INSTRUCTIONS = 1 << 10 };

/* Marks on a reader's frames. This is on the outermost of those that one call of the evaluator runs. */
#define CALLED_FROM_C ((uint64_t)1 << 62)
/* The frame has the function that holds the comprehension. */
#define IN_COMPREHENSION ((uint64_t)1 << 61)

/* Handlers of all threads add to it, so it has no lock. Only what is used takes memory. */
static struct {
  /* A name, and after it a file. */
  const char *all[MOST_PYTHON_FUNCTIONS];
  /* Indexes plus 1, by the hash of their texts. */
  uint32_t slots[2 * MOST_PYTHON_FUNCTIONS];
  char texts[256 * MOST_PYTHON_FUNCTIONS];
  size_t count, texts_size;
} python_functions;

/* A handler may interrupt any other use, so it needs one of its own. */
struct python_reader {
  const struct python_layout *layout;
  struct python_memory memory;
  struct {
    uint64_t key, frame;
  } known[KNOWN_INSTRUCTIONS];
  /* The file of the last frame, which is mostly that of the next. */
  uintptr_t file;
  uint64_t file_digest;
  char text[LONGEST_PYTHON_NAME + LONGEST_PYTHON_FILE];
  /* The innermost first. */
  uint64_t frames[DEEPEST_STACK];
  int depth;
  enum outcome outcome;
  uint64_t merged[DEEPEST_STACK];
};

/* Its name, and after that its file. NULL for a frame of native code. */
static const char *python_function_of(uint64_t frame) {
  int module = module_of(frame);
  if (module == INTERPRETER_ITSELF) return "[Python runtime]\0" INTERPRETER_FILE;
  if (module == SURPLUS_FUNCTION) return "[Python function]\0<unknown>";
  return module < FIRST_PYTHON_FUNCTION ? NULL : python_functions.all[module - FIRST_PYTHON_FUNCTION];
}

/* Two threads may both add a function. It then has two modules, which does no harm. */
static int python_module(const char *texts, size_t size) {
  enum { SLOTS = sizeof python_functions.slots / sizeof *python_functions.slots };
  uint64_t hash = 0;
  for (size_t i = 0; i < size; i++) hash = mix(hash, (uint8_t)texts[i]);
  for (size_t slot = hash % SLOTS;; slot = (slot + 1) % SLOTS) {
    uint32_t entry = __atomic_load_n(&python_functions.slots[slot], __ATOMIC_ACQUIRE);
    if (entry) {
      const char *known = python_functions.all[entry - 1];
      size_t file = strlen(texts) + 1;
      if (strcmp(known, texts) == 0 && strcmp(known + file, texts + file) == 0) return FIRST_PYTHON_FUNCTION + (int)entry - 1;
      continue;
    }
    size_t index = __atomic_fetch_add(&python_functions.count, 1, __ATOMIC_RELAXED);
    size_t start = __atomic_fetch_add(&python_functions.texts_size, size, __ATOMIC_RELAXED);
    if (index >= MOST_PYTHON_FUNCTIONS || start + size > sizeof python_functions.texts) return SURPLUS_FUNCTION;
    python_functions.all[index] = memcpy(python_functions.texts + start, texts, size);
    __atomic_store_n(&python_functions.slots[slot], (uint32_t)index + 1, __ATOMIC_RELEASE);
    return FIRST_PYTHON_FUNCTION + (int)index;
  }
}

static inline uintptr_t python_field(struct python_reader *reader, uintptr_t object, uintptr_t offset) {
  return peek(&reader->memory, object + offset);
}

static inline int has_python_type(struct python_reader *reader, uintptr_t object, uintptr_t type) {
  return object && python_field(reader, object, python_header(reader->layout) - sizeof type) == type;
}

/* The characters of a string, or the bytes of a table. */
struct python_array {
  uintptr_t start;
  size_t length, width;
};

/* It is empty for anything but a plain `str`. */
static inline struct python_array python_string(struct python_reader *reader, uintptr_t object) {
  enum { WIDTH = 7, IS_COMPACT = 8, IS_ASCII = 16 };
  const struct python_layout *layout = reader->layout;
  if (!has_python_type(reader, object, cpython.string_type)) return (struct python_array){0, 0, 0};
  uint64_t flags = python_field(reader, object, python_after_hash(layout)) >> python_width_bit(layout);
  size_t length = flags & IS_COMPACT ? python_field(reader, object, python_header(layout)) : 0;
  return (struct python_array){object + python_characters(layout, flags & IS_ASCII), length, flags & WIDTH};
}

static inline struct python_array python_line_table(struct python_reader *reader, uintptr_t code) {
  uintptr_t bytes = python_field(reader, code, reader->layout->code.lines);
  size_t length = python_field(reader, bytes, python_header(reader->layout));
  return (struct python_array){bytes + python_after_hash(reader->layout), length, 1};
}

static inline uint64_t digest_of(struct python_reader *reader, struct python_array array, size_t most_bytes) {
  uint64_t digest = array.length;
  for (size_t at = 0; at < array.length * array.width && at < most_bytes; at += sizeof digest) {
    digest = mix(digest, python_field(reader, array.start, at));
  }
  return digest;
}

/* Code that is freed leaves its address to other code, and so do its names. Only their contents tell the two apart. */
static inline uint64_t digest_of_code(struct python_reader *reader, uintptr_t code) {
  enum { TELLING_LINE_BYTES = 32 };
  const struct python_layout *layout = reader->layout;
  uintptr_t name = python_field(reader, code, layout->code.name), file = python_field(reader, code, layout->code.file);
  if (file != reader->file) reader->file_digest = digest_of(reader, python_string(reader, file), LONGEST_PYTHON_FILE);
  reader->file = file;
  uint64_t digest = mix(code, (uint32_t)python_field(reader, code, layout->code.first_line));
  digest = mix(digest, digest_of(reader, python_string(reader, name), LONGEST_PYTHON_NAME));
  digest = mix(digest, digest_of(reader, python_line_table(reader, code), TELLING_LINE_BYTES));
  return mix(digest, reader->file_digest);
}

/* In UTF-8. Returns where it put the closing 0. */
static char *copy_python_string(struct python_reader *reader, uintptr_t object, char *to, size_t room) {
  enum { LONGEST_CHARACTER = 4 };
  struct python_array string = python_string(reader, object);
  const char *end = to + room - LONGEST_CHARACTER;
  for (size_t i = 0; i < string.length && to < end; i++) {
    uint32_t point = (uint32_t)python_field(reader, string.start, i * string.width);
    point = string.width == 1 ? (uint8_t)point : string.width == 2 ? (uint16_t)point : point;
    if (!point) break;
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(more ? 0xFF80u >> more | point >> 6 * more : point);
    while (more--) *to++ = (char)(0x80 | (point >> 6 * more & 0x3F));
  }
  *to = 0;
  return to;
}

/* From 3.11 on, an entry has any length. Only its first byte has the high bit, and tells its form. */
static int line_step_of_entry(struct python_reader *reader, uintptr_t entry, uintptr_t end) {
  enum { SAME_LINE = 10, WITHOUT_COLUMNS = 13, WITHOUT_LINE = 15, DIGIT_BITS = 6, GOES_ON = 1 << DIGIT_BITS };
  int form = peek(&reader->memory, entry) >> 3 & 15;
  if (form <= SAME_LINE || form == WITHOUT_LINE) return 0;
  if (form < WITHOUT_COLUMNS) return form - SAME_LINE;
  uint32_t number = 0, digit = GOES_ON;
  for (int shift = 0; digit & GOES_ON && shift < 32 && ++entry < end; shift += DIGIT_BITS) {
    digit = (uint8_t)peek(&reader->memory, entry);
    number |= digit % GOES_ON << shift;
  }
  return number & 1 ? -(int)(number >> 1) : (int)(number >> 1);
}

/* Tables give the step in line for each run of bytecode. Bytecode without a line gets the one before. */
static uint32_t python_line(struct python_reader *reader, uintptr_t code, uintptr_t offset) {
  enum { BEGINS_ENTRY = 0x80, NO_LINE = -128, LONGEST_TABLE = 1 << 20 };
  struct python_array table = python_line_table(reader, code);
  uint32_t first = (uint32_t)python_field(reader, code, reader->layout->code.first_line), line = first;
  uintptr_t covered = 0, end = table.start + (table.length < LONGEST_TABLE ? table.length : LONGEST_TABLE);
  int minor = reader->layout->minor;
  for (uintptr_t at = table.start; at < end && covered <= offset && !reader->memory.has_failed; at++) {
    uint8_t byte = (uint8_t)peek(&reader->memory, at);
    if (minor <= 10) {
      int8_t step = (int8_t)peek(&reader->memory, ++at);
      covered += byte;
      /* In 3.9 the step comes after its run. */
      if (minor == 9 ? covered <= offset : step != NO_LINE) line += (uint32_t)step;
    } else if (byte & BEGINS_ENTRY) {
      covered += (byte % 8 + 1u) * PYTHON_INSTRUCTION_SIZE;
      line += (uint32_t)line_step_of_entry(reader, at, end);
    }
  }
  return line ? line : first;
}

/* From 3.12 on, a frame without a function stands for each call from C. */
static inline int is_python_marker(struct python_reader *reader, uintptr_t frame) {
  const struct python_layout *layout = reader->layout;
  return layout->minor >= 12 && (uint8_t)python_field(reader, frame, layout->frame.entry) >= PYTHON_OWNED_BY_C;
}

static inline uintptr_t python_code_of(struct python_reader *reader, uintptr_t frame) {
  uintptr_t code = python_field(reader, frame, reader->layout->frame.code) & ~(uintptr_t)PYTHON_TAG_BITS;
  return has_python_type(reader, code, cpython.code_type) ? code : 0;
}

static int is_among_constants(struct python_reader *reader, uintptr_t code, uintptr_t wanted) {
  enum { MOST_CONSTANTS = 1 << 12 };
  uintptr_t tuple = python_field(reader, code, reader->layout->code.constants);
  size_t length = python_field(reader, tuple, python_header(reader->layout));
  for (size_t i = 0; i < length && i < MOST_CONSTANTS; i++) {
    if (python_field(reader, tuple, python_tuple_items(reader->layout) + i * sizeof wanted) == wanted) return 1;
  }
  return 0;
}

static int is_comprehension(const char *name) {
  return name[0] == '<' && (strcmp(name, "<genexpr>") == 0 || strstr(name, "comp>"));
}

/* Makes `solve` of `solve.<locals>.<genexpr>`. Returns whether the code is such a comprehension. */
static int copy_python_name(struct python_reader *reader, uintptr_t code) {
  char *name = reader->text, *dot;
  copy_python_string(reader, python_field(reader, code, reader->layout->code.name), name, LONGEST_PYTHON_NAME);
  int is_cut = 0;
  for (; (dot = strrchr(name, '.')) && (is_comprehension(dot + 1) || strcmp(dot + 1, "<locals>") == 0); is_cut = 1) *dot = 0;
  return is_cut || is_comprehension(name);
}

/* Before 3.11, and in a module's own code, a comprehension's name does not tell what holds it. The holder has its code
 * as a constant, and is mostly a few frames away. */
static void copy_name_of_holder(struct python_reader *reader, uintptr_t frame, uintptr_t code) {
  enum { FURTHEST_HOLDER = 16 };
  for (int i = 0; i < FURTHEST_HOLDER && is_comprehension(reader->text); i++) {
    if (!(frame = python_field(reader, frame, reader->layout->frame.caller))) return;
    uintptr_t outer = is_python_marker(reader, frame) ? 0 : python_code_of(reader, frame);
    if (outer && is_among_constants(reader, outer, code)) copy_python_name(reader, code = outer);
  }
}

/* How many bytes into its bytecode a frame is. Negative if it has not begun, as the interpreter's helpers never do. */
static intptr_t python_offset(struct python_reader *reader, uintptr_t frame, uintptr_t code, uintptr_t instruction) {
  const struct python_layout *layout = reader->layout;
  if (layout->minor <= 10) return (intptr_t)(int32_t)instruction * (layout->minor == 9 ? 1 : PYTHON_INSTRUCTION_SIZE);
  uintptr_t start = code + layout->code.bytecode;
  uint32_t copy = layout->frame.bytecode_copy ? (uint32_t)python_field(reader, frame, layout->frame.bytecode_copy) : 0;
  /* Each thread has its own copy, in a list that begins with its length. Another thread may free that at any time. */
  uintptr_t copies = copy ? python_field(reader, code, layout->code.bytecode_copies) : 0;
  if (copy && !read_safely(&start, copies + (1 + (size_t)copy) * sizeof start, sizeof start)) return -1;
  intptr_t first = (int32_t)python_field(reader, code, layout->code.first_instruction);
  intptr_t offset = (intptr_t)(instruction - start);
  return offset < first * PYTHON_INSTRUCTION_SIZE ? -1 : offset;
}

static __attribute__((noinline)) uint64_t learn_python_frame(struct python_reader *reader, uintptr_t frame,
                                                             uintptr_t code, uintptr_t instruction) {
  intptr_t offset = python_offset(reader, frame, code, instruction);
  if (offset < 0) return 0;
  uint64_t mark = copy_python_name(reader, code) ? IN_COMPREHENSION : 0;
  copy_name_of_holder(reader, frame, code);
  char *file = reader->text + strlen(reader->text) + 1;
  char *end = copy_python_string(reader, python_field(reader, code, reader->layout->code.file), file, LONGEST_PYTHON_FILE);
  uint32_t line = python_line(reader, code, (uintptr_t)offset);
  if (!reader->text[0] || reader->memory.has_failed) return 0;
  int module = python_module(reader->text, (size_t)(end + 1 - reader->text));
  return module == SURPLUS_FUNCTION ? frame_in(module, 0) : frame_in(module, line) | mark;
}

/* Returns 0 for one that has not begun, or makes no sense. */
static inline uint64_t python_frame(struct python_reader *reader, uintptr_t frame) {
  uintptr_t code = python_code_of(reader, frame);
  if (!code) return 0;
  uintptr_t instruction = python_field(reader, frame, reader->layout->frame.instruction);
  if (reader->layout->minor <= 10) instruction = (uint32_t)instruction;
  uint64_t key = mix(digest_of_code(reader, code), instruction);
  size_t slot = key % KNOWN_INSTRUCTIONS;
  if (reader->known[slot].key != key || !reader->known[slot].frame) {
    reader->known[slot].key = key;
    reader->known[slot].frame = learn_python_frame(reader, frame, code, instruction);
  }
  return reader->known[slot].frame;
}
