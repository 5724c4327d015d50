/* Where CPython keeps what we read. The layer is compiled without its headers, and these structures are private,
 * but they stay as they are within a minor version. All numbers are offsets in bytes, on 64-bit processors. */

struct python_layout {
  int minor, is_free_threaded;
  /* In PyThreadState: thread_id; and frame, cframe or current_frame. */
  struct {
    uintptr_t id, frame;
  } thread;
  /* In PyFrameObject or _PyInterpreterFrame: f_back or previous; f_code or f_executable; f_lasti, prev_instr or
   * instr_ptr; is_entry or owner; and tlbc_index. */
  struct {
    uintptr_t caller, code, instruction, entry, bytecode_copy;
  } frame;
  /* In PyCodeObject: co_consts; co_firstlineno; co_filename; co_name or co_qualname; co_lnotab or co_linetable;
   * _co_firsttraceable; co_code_adaptive; and co_tlbc. */
  struct {
    uintptr_t constants, first_line, file, name, lines, first_instruction, bytecode, bytecode_copies;
  } code;
};

static const struct python_layout PYTHON_LAYOUTS[] = {
    {9, 0, {176, 24}, {24, 32, 104, 0, 0}, {56, 40, 104, 112, 120, 0, 0, 0}},
    {10, 0, {176, 24}, {24, 32, 96, 0, 0}, {56, 40, 104, 112, 120, 0, 0, 0}},
    {11, 0, {152, 56}, {48, 32, 56, 68, 0}, {24, 72, 112, 128, 136, 168, 184, 0}},
    {12, 0, {136, 56}, {8, 0, 56, 70, 0}, {24, 68, 112, 128, 136, 176, 192, 0}},
    {13, 0, {152, 72}, {8, 0, 56, 70, 0}, {24, 68, 112, 128, 136, 184, 200, 0}},
    {13, 1, {152, 72}, {8, 0, 56, 70, 0}, {40, 84, 128, 144, 152, 200, 216, 0}},
    {14, 0, {152, 72}, {8, 0, 56, 74, 0}, {24, 68, 112, 128, 136, 192, 208, 0}},
    {14, 1, {152, 72}, {8, 0, 56, 78, 72}, {40, 84, 128, 144, 152, 208, 232, 224}},
    {15, 0, {176, 72}, {8, 0, 56, 74, 0}, {24, 68, 112, 128, 136, 192, 208, 0}},
};

enum {
  /* PyThreadState's next, and up to 3.10 PyInterpreterState's tstate_head. */
  PYTHON_NEXT_THREAD = 8,
  PYTHON_FIRST_THREAD = 8,
  /* Owners from this one on mark a frame that only stands for a call from C. */
  PYTHON_OWNED_BY_C = 3,
  /* From 3.14 on, a frame has flags in the low bits of its pointer to its code. */
  PYTHON_TAG_BITS = 3,
  PYTHON_INSTRUCTION_SIZE = 2,
};

/* The size of PyObject. Its last word is the type, and the next one is the length of a string, bytes or a tuple. */
static inline uintptr_t python_header(const struct python_layout *layout) { return layout->is_free_threaded ? 32 : 16; }

/* The characters of `bytes`, and the flags of a string, follow the length and the hash. */
static inline uintptr_t python_after_hash(const struct python_layout *layout) { return python_header(layout) + 16; }

static inline uintptr_t python_tuple_items(const struct python_layout *layout) {
  return python_header(layout) + (layout->minor < 14 ? 8 : 16);
}

/* Where the flags of a string tell the width of its characters. */
static inline int python_width_bit(const struct python_layout *layout) {
  return layout->is_free_threaded && layout->minor >= 14 ? 8 : 2;
}

/* The sizes of PyASCIIObject and PyCompactUnicodeObject. */
static inline uintptr_t python_characters(const struct python_layout *layout, int is_ascii) {
  return python_header(layout) + (layout->minor < 12 ? (is_ascii ? 32 : 56) : (is_ascii ? 24 : 40));
}

/* What was found of the interpreter in this process. */
static struct {
  /* NULL without Python, or if its frames cannot be read. */
  const struct python_layout *layout;
  /* A whole stack has made sense with that layout. */
  int is_proven;
  /* While the recording has yet to say that this version cannot be read. */
  const char *unread_version;
  char version[32];
  uintptr_t code_type, string_type;
  int (*is_started)(void);
  void *(*own_thread)(void), *(*main_interpreter)(void), *(*first_thread)(void *);
  /* The module that holds it, and the frames within the function that runs bytecode. */
  int module;
  /* That module holds the program too. */
  int is_embedded;
  struct bounds evaluator;
} cpython;
