/* The data that a call gives or takes, as a list of places in memory, and its hash. */

enum { NOT_HASHED = -1 };

struct piece {
  uintptr_t address;
  MPI_Count count;
  struct type_layout *element;
};

struct buffer {
  struct piece *pieces;
  size_t count, room;
  int64_t size;
  /* Its layout is not known, or there was no memory for it. */
  int is_unknown;
  /* With MPI_BOTTOM, any part of it may lie on a device. */
  int is_anywhere;
};

static void clear_buffer(struct buffer *buffer) {
  for (size_t i = 0; i < buffer->count; i++) drop_layout(buffer->pieces[i].element);
  *buffer = (struct buffer){.pieces = buffer->pieces, .room = buffer->room};
}

static int has_room_for_piece(struct buffer *buffer) {
  if (buffer->count < buffer->room) return 1;
  struct piece *pieces = realloc(buffer->pieces, (2 * buffer->room + 1) * sizeof *pieces);
  if (pieces) buffer->pieces = pieces, buffer->room = 2 * buffer->room + 1;
  return pieces != NULL;
}

/* The piece begins `bytes` and so many `elements` after `base`. */
static void add_piece(struct buffer *buffer, const void *base, MPI_Count bytes, MPI_Count elements, MPI_Count count,
                      MPI_Datatype type) {
  int64_t size = bytes_of(count, type);
  if (size <= 0) return;
  struct type_layout *element = base != MPI_IN_PLACE && has_room_for_piece(buffer) ? layout_of(type) : NULL;
  buffer->size += size;
  buffer->is_unknown |= !element;
  buffer->is_anywhere |= base == MPI_BOTTOM;
  if (!element) return;
  uintptr_t address = (uintptr_t)base + (uintptr_t)(bytes + elements * element->extent);
  buffer->pieces[buffer->count++] = (struct piece){address, count, element};
}

enum { GATHERED_BYTES = 2048 };

struct scan {
  struct hash hash;
  unsigned char *gathered;
  /* The bytes that are still to be read. */
  int64_t left;
  int asks_each_page, is_refused;
  /* The last that was found readable, counted from 1. */
  uintptr_t page;
};

static inline void read_row(struct scan *scan, uintptr_t address, int64_t size) {
  enum { SMALLEST_PAGE = 4096 };
  uintptr_t page = address / SMALLEST_PAGE + 1;
  if (page != scan->page && (!scan->page || scan->asks_each_page)) {
    scan->page = page;
    scan->is_refused = !may_read(address);
    if (scan->is_refused) scan->left = 0;
  }
  if (size > scan->left) size = scan->left;
  hash_bytes(&scan->hash, (const unsigned char *)address, (size_t)size);
  scan->left -= size;
}

/* Short rows are copied together first, since hashing each by itself takes many times longer. */
static void read_rows(struct scan *scan, uintptr_t address, MPI_Count count, MPI_Count stride, int64_t size) {
  enum { LONGEST_GATHERED = 256 };
  while (count > 0 && scan->left > 0) {
    read_row(scan, address, size);
    count--, address += (uintptr_t)stride;
    if (size > LONGEST_GATHERED || scan->asks_each_page) continue;
    int64_t room = scan->left < GATHERED_BYTES ? scan->left : GATHERED_BYTES, used = 0;
    for (; count > 0 && used + size <= room; count--, address += (uintptr_t)stride, used += size) {
      /* With a constant size, it is one instruction. */
      if (size == sizeof(double)) {
        memcpy(scan->gathered + used, (void *)address, sizeof(double));
      } else {
        memcpy(scan->gathered + used, (void *)address, (size_t)size);
      }
    }
    hash_bytes(&scan->hash, scan->gathered, (size_t)used);
    scan->left -= used;
  }
}

static void read_elements(struct scan *scan, uintptr_t address, MPI_Count count, const struct type_layout *element);

static void read_part(struct scan *scan, uintptr_t address, const struct part *part) {
  const struct type_layout *element = part->element;
  if (is_row_of(element, part->length)) {
    return read_rows(scan, address + (uintptr_t)element->start, part->blocks, part->stride, part->length * element->size);
  }
  for (MPI_Count block = 0; block < part->blocks && scan->left > 0; block++) {
    read_elements(scan, address + (uintptr_t)(block * part->stride), part->length, element);
  }
}

static void read_elements(struct scan *scan, uintptr_t address, MPI_Count count, const struct type_layout *element) {
  static const unsigned char zeros[sizeof(long double)];
  if (element == &padding_byte) {
    hash_bytes(&scan->hash, zeros, (size_t)count);
    scan->left -= count;
  } else if (is_row_of(element, count)) {
    read_row(scan, address + (uintptr_t)element->start, count * element->size);
  } else if (element->is_row) {
    read_rows(scan, address + (uintptr_t)element->start, count, element->extent, element->size);
  } else {
    for (; count > 0 && scan->left > 0; count--, address += (uintptr_t)element->extent) {
      for (size_t i = 0; i < element->part_count; i++) {
        read_part(scan, address + (uintptr_t)element->parts[i].offset, &element->parts[i]);
      }
    }
  }
}

/* Of its first `size` bytes. */
static int64_t hash_of(const struct buffer *buffer, int64_t size) {
  if (buffer->is_unknown || size < 0 || size > buffer->size) return NOT_HASHED;
  unsigned char gathered[GATHERED_BYTES];
  struct scan scan = {.gathered = gathered, .left = size, .asks_each_page = buffer->is_anywhere};
  for (size_t i = 0; i < buffer->count && scan.left > 0; i++) {
    read_elements(&scan, buffer->pieces[i].address, buffer->pieces[i].count, buffer->pieces[i].element);
  }
  return scan.is_refused ? NOT_HASHED : finish_hash(&scan.hash);
}
