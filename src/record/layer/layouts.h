/* Where the data of a datatype lies, in the order in which it is sent. A layout is as large as the arguments that
 * made its type, and outlives it. MPI_Pack would need room for a whole element, and would copy padding. */
#include <float.h>

/* `blocks` blocks, `stride` bytes apart, each of `length` elements. */
struct part {
  MPI_Count offset, blocks, stride, length;
  struct type_layout *element;
};

struct type_layout {
  int users;
  /* Its data is `size` bytes in a row, from `start` on. */
  int is_row;
  MPI_Count start, size, extent;
  size_t part_count;
  struct part *parts;
};

/* Padding is what MPI sends, though it is no part of a value. */
static struct type_layout data_byte = {1, 1, 0, 1, 1, 0, NULL}, padding_byte = {1, 0, 0, 1, 1, 0, NULL};

/* NULL stands for a layout that is not known, here and below. */
static struct type_layout *keep_layout(struct type_layout *layout) {
  if (layout) __atomic_add_fetch(&layout->users, 1, __ATOMIC_RELAXED);
  return layout;
}

static void drop_layout(struct type_layout *layout) {
  if (!layout || __atomic_sub_fetch(&layout->users, 1, __ATOMIC_ACQ_REL) > 0) return;
  for (size_t i = 0; i < layout->part_count; i++) drop_layout(layout->parts[i].element);
  free(layout);
}

static struct type_layout *new_layout(MPI_Count most_parts) {
  struct type_layout *layout = malloc(sizeof *layout + (size_t)most_parts * sizeof(struct part));
  if (layout) *layout = (struct type_layout){.users = 1, .is_row = 1, .parts = (struct part *)(layout + 1)};
  return layout;
}

static inline int is_row_of(const struct type_layout *element, MPI_Count count) {
  return element->is_row && (count == 1 || element->extent == element->size);
}

/* A part whose element is not known is left out, so that the size comes out wrong. */
static void add_part(struct type_layout *layout, struct part part) {
  MPI_Count block = part.element ? part.length * part.element->size : 0;
  if (!layout || block <= 0 || part.blocks <= 0) return;
  MPI_Count start = part.offset + part.element->start;
  if (layout->size == 0) layout->start = start;
  layout->is_row &= is_row_of(part.element, part.length) && (part.blocks == 1 || part.stride == block) &&
                    start == layout->start + layout->size;
  layout->size += part.blocks * block;
  keep_layout(part.element);
  layout->parts[layout->part_count++] = part;
}

static void add_block(struct type_layout *layout, MPI_Count offset, MPI_Count length, struct type_layout *element) {
  add_part(layout, (struct part){offset, 1, 0, length, element});
}

/* It begins with so many long doubles. */
static struct type_layout *basic_layout(MPI_Count size, int long_doubles) {
  enum { X87_DIGITS = 64, X87_BYTES = 10 };
  struct type_layout *layout = new_layout(2 * long_doubles + 1);
  MPI_Count at = 0, width = sizeof(long double);
  for (int i = 0; i < long_doubles && LDBL_MANT_DIG == X87_DIGITS; i++, at += width) {
    add_block(layout, at, X87_BYTES, &data_byte);
    add_block(layout, at + X87_BYTES, width - X87_BYTES, &padding_byte);
  }
  add_block(layout, at, size - at, &data_byte);
  return layout;
}

static struct type_layout *named_layout(MPI_Datatype type, MPI_Count size) {
  if (type == MPI_LONG_DOUBLE || type == MPI_LONG_DOUBLE_INT) return basic_layout(size, 1);
  if (type == MPI_C_LONG_DOUBLE_COMPLEX || type == MPI_CXX_LONG_DOUBLE_COMPLEX) return basic_layout(size, 2);
  if (type != MPI_SHORT_INT) return basic_layout(size, 0);
  /* The other pairs have their gap at the end. */
  struct type_layout *layout = new_layout(2);
  add_block(layout, 0, sizeof(short), &data_byte);
  add_block(layout, _Alignof(int), sizeof(int), &data_byte);
  return layout;
}

/* One of Fortran's kinds of real, or a pair of them. */
static struct type_layout *real_layout(MPI_Count size, int reals, MPI_Count digits) {
  return basic_layout(size, size == reals * (MPI_Count)sizeof(long double) && digits <= LDBL_DIG ? reals : 0);
}

/* Of an array's `size` indices, those in blocks of `length` that lie `period` apart, from `first` on. */
struct dimension {
  MPI_Count size, first, length, period;
};

/* Takes over `inner`. */
static struct type_layout *add_dimension(struct type_layout *inner, struct dimension own) {
  struct type_layout *layout = inner ? new_layout(2) : NULL;
  if (layout && own.length > 0) {
    MPI_Count room = own.size - own.first - own.length, whole = room < 0 ? 0 : room / own.period + 1;
    MPI_Count last = own.first + whole * own.period;
    add_part(layout, (struct part){own.first * inner->extent, whole, own.period * inner->extent, own.length, inner});
    if (last < own.size) add_block(layout, last * inner->extent, own.size - last, inner);
    layout->extent = own.size * inner->extent;
  }
  drop_layout(inner);
  return layout;
}

/* `numbers` are the arguments of MPI_Type_create_subarray. */
static struct type_layout *subarray_layout(const MPI_Count *numbers, struct type_layout *element) {
  MPI_Count count = numbers[0];
  const MPI_Count *sizes = numbers + 1, *lengths = sizes + count, *starts = lengths + count, order = starts[count];
  struct type_layout *layout = keep_layout(element);
  for (MPI_Count i = 0; i < count; i++) {
    MPI_Count at = order == MPI_ORDER_C ? count - 1 - i : i;
    layout = add_dimension(layout, (struct dimension){sizes[at], starts[at], lengths[at], sizes[at]});
  }
  return layout;
}

/* `numbers` are the arguments of MPI_Type_create_darray. */
static struct type_layout *darray_layout(const MPI_Count *numbers, struct type_layout *element) {
  MPI_Count rank = numbers[1], count = numbers[2];
  const MPI_Count *sizes = numbers + 3, *ways = sizes + count, *lengths = ways + count, *grid = lengths + count;
  struct type_layout *layout = keep_layout(element);
  for (MPI_Count i = 0; i < count; i++) {
    MPI_Count at = grid[count] == MPI_ORDER_C ? count - 1 - i : i, place = rank, length = lengths[at];
    for (MPI_Count later = at + 1; later < count; later++) place /= grid[later];
    if (ways[at] == MPI_DISTRIBUTE_NONE || length == MPI_DISTRIBUTE_DFLT_DARG) {
      length = ways[at] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[at] + grid[at] - 1) / grid[at];
    }
    layout = add_dimension(layout, (struct dimension){sizes[at], place % grid[at] * length, length, grid[at] * length});
  }
  return layout;
}
