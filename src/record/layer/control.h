/* MPI_Pcontrol, by which a program marks its phases. */

enum { LONGEST_PHASE = 128 };

/* By the custom of other tools, a name may follow 1 and -1. Nothing tells whether one does, so this may be any word,
 * and the reader takes it for a name only if it comes with both. */
static void read_phase_name(char name[LONGEST_PHASE], uintptr_t word) {
  /* A read fails as a whole where it runs into the next page. */
  size_t in_page = (size_t)sysconf(_SC_PAGESIZE) - word % (size_t)sysconf(_SC_PAGESIZE);
  if (!read_safely(name, word, LONGEST_PHASE) && in_page < LONGEST_PHASE) read_safely(name, word, in_page);
  size_t length = 0;
  while (length < LONGEST_PHASE && (unsigned char)name[length] >= ' ') length++;
  if (length == LONGEST_PHASE || name[length]) *name = 0;
}

static void controls(struct thread *thread, int level, uintptr_t word) {
  struct stream *stream = &thread->stream;
  char name[LONGEST_PHASE] = {0};
  if (level == 1 || level == -1) read_phase_name(name, word);
  begin_record(stream);
  put_number(stream, level);
  put_number(stream, (int64_t)(now() - stream->time));
  put_text(stream, name);
  end_record(stream, TAG_CONTROL);
}
