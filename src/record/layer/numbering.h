/* Each file numbers the modules that it refers to, in the order of their records. */

struct numbering {
  /* For each module its number plus 1, or 0 while it has no record. */
  int *numbers;
  int room, count;
};

/* A frame as a file has it. */
struct written_frame {
  int64_t module, offset;
};

static void write_module(struct stream *stream, const struct module *module) {
  /* The thread's stack may be small. */
  char *path = realpath(module->name, NULL);
  struct stat status = {0};
  int is_found = path && stat(path, &status) == 0;
  begin_record(stream);
  put_text(stream, is_found ? path : module->name);
  put_number(stream, status.st_size);
  put_number(stream, status.st_mtime);
  end_record(stream, TAG_MODULE);
  free(path);
}

/* It counts as a module, whose offsets are lines. */
static void write_function(struct stream *stream, const char *name, const char *file) {
  begin_record(stream);
  put_text(stream, name);
  put_text(stream, file);
  end_record(stream, TAG_FUNCTION);
}

static int make_room_for_module(struct numbering *numbering, int module) {
  if (module < numbering->room) return 1;
  int room = 2 * module + 64, *numbers = realloc(numbering->numbers, (size_t)room * sizeof *numbers);
  if (!numbers) return 0;
  memset(numbers + numbering->room, 0, (size_t)(room - numbering->room) * sizeof *numbers);
  numbering->numbers = numbers;
  numbering->room = room;
  return 1;
}

/* Writes the frame's module if it is new. Without memory for that, the file ends. */
static struct written_frame number_frame(struct numbering *numbering, struct stream *stream, uint64_t frame) {
  int module = module_of(frame);
  if (module == NAMED_MODULE) {
    write_function(stream, (const char *)(TEXTS_BASE + offset_of(frame)), "");
    return (struct written_frame){numbering->count++, 0};
  }
  if (!make_room_for_module(numbering, module)) {
    stream->header->failure = ENOMEM;
    return (struct written_frame){0, 0};
  }
  if (!numbering->numbers[module]) {
    const char *name = python_function_of(frame);
    name ? write_function(stream, name, name + strlen(name) + 1) : write_module(stream, &modules.all[module]);
    numbering->numbers[module] = ++numbering->count;
  }
  return (struct written_frame){numbering->numbers[module] - 1, (int64_t)offset_of(frame)};
}
