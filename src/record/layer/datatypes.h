/* Asks MPI how a datatype was made, and keeps its layout as an attribute of the type. */

/* Bounds our use of the program's stack. */
enum { DEEPEST_TYPE = 64 };

struct envelope {
  MPI_Count integers, addresses, counts, types;
  int combiner;
};

static struct envelope envelope_of(MPI_Datatype type) {
  struct envelope own = {0};
#if MPI_VERSION >= 4
  PMPI_Type_get_envelope_c(type, &own.integers, &own.addresses, &own.counts, &own.types, &own.combiner);
#else
  int integers = 0, addresses = 0, types = 0;
  PMPI_Type_get_envelope(type, &integers, &addresses, &types, &own.combiner);
  own.integers = integers, own.addresses = addresses, own.types = types;
#endif
  return own;
}

/* The arguments of the call that made a type. */
struct recipe {
  /* In the order of that call, whatever their type. */
  MPI_Count *numbers;
  MPI_Datatype *types;
};

/* Both arrays lie in the memory of `numbers`, which is NULL if there is none. */
static struct recipe recipe_of(MPI_Datatype type, struct envelope own) {
  MPI_Count all = own.integers + own.addresses + own.counts;
  MPI_Count *numbers = calloc((size_t)(2 * all + own.types + 1), sizeof *numbers), *next = numbers;
  if (!numbers) return (struct recipe){0};
  MPI_Count *counts = numbers + all;
  MPI_Aint *addresses = (MPI_Aint *)(counts + own.counts);
  int *integers = (int *)(counts + own.counts + own.addresses);
  MPI_Datatype *types = (MPI_Datatype *)(numbers + 2 * all);
#if MPI_VERSION >= 4
  PMPI_Type_get_contents_c(type, own.integers, own.addresses, own.counts, own.types, integers, addresses, counts, types);
#else
  PMPI_Type_get_contents(type, (int)own.integers, (int)own.addresses, (int)own.types, integers, addresses, types);
#endif
  int before_counts = own.combiner == MPI_COMBINER_SUBARRAY ? 1 : own.combiner == MPI_COMBINER_DARRAY ? 3 : 0;
  for (MPI_Count i = 0; i < before_counts; i++) *next++ = integers[i];
  for (MPI_Count i = 0; i < own.counts; i++) *next++ = counts[i];
  for (MPI_Count i = before_counts; i < own.integers; i++) *next++ = integers[i];
  for (MPI_Count i = 0; i < own.addresses; i++) *next++ = addresses[i];
  return (struct recipe){numbers, types};
}

static struct type_layout *decode_type(MPI_Datatype type, int depth);

static struct type_layout *struct_layout(struct recipe recipe, int depth) {
  MPI_Count count = recipe.numbers[0], *lengths = recipe.numbers + 1, *offsets = lengths + count;
  struct type_layout *layout = new_layout(count), *element = NULL;
  for (MPI_Count i = 0; i < count; i++) {
    if (i == 0 || recipe.types[i] != recipe.types[i - 1]) {
      drop_layout(element);
      element = decode_type(recipe.types[i], depth + 1);
    }
    add_block(layout, offsets[i], lengths[i], element);
  }
  drop_layout(element);
  return layout;
}

/* For a type that is made of one other. */
static struct type_layout *repeated_layout(int combiner, const MPI_Count *numbers, struct type_layout *element) {
  if (combiner == MPI_COMBINER_SUBARRAY) return subarray_layout(numbers, element);
  if (combiner == MPI_COMBINER_DARRAY) return darray_layout(numbers, element);
  int has_one_length = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
  int is_indexed = has_one_length || combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_HINDEXED;
  int counts_bytes =
      combiner == MPI_COMBINER_HVECTOR || combiner == MPI_COMBINER_HINDEXED || combiner == MPI_COMBINER_HINDEXED_BLOCK;
  MPI_Count count = numbers[0], unit = counts_bytes ? 1 : element->extent;
  struct type_layout *layout = new_layout(is_indexed ? count : 1);
  if (is_indexed) {
    const MPI_Count *lengths = numbers + 1, *offsets = lengths + (has_one_length ? 1 : count);
    for (MPI_Count i = 0; i < count; i++) add_block(layout, offsets[i] * unit, lengths[has_one_length ? 0 : i], element);
  } else if (combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_HVECTOR) {
    add_part(layout, (struct part){0, count, numbers[2] * unit, numbers[1], element});
  } else if (combiner == MPI_COMBINER_CONTIGUOUS) {
    add_block(layout, 0, count, element);
  } else if (combiner == MPI_COMBINER_DUP || combiner == MPI_COMBINER_RESIZED) {
    add_block(layout, 0, 1, element);
  }
  return layout;
}

/* Fortran's kinds are predefined too, and must not be freed. */
static int is_derived(MPI_Datatype type) {
  struct envelope own = envelope_of(type);
#if 10 * MPI_VERSION + MPI_SUBVERSION >= 41
  if (own.combiner == MPI_COMBINER_VALUE_INDEX) return 0;
#endif
  return own.types > 0 || own.combiner == MPI_COMBINER_STRUCT;
}

static struct type_layout *made_layout(MPI_Datatype type, struct envelope own, MPI_Count size, int depth) {
  struct recipe recipe = recipe_of(type, own);
  struct type_layout *layout = NULL, *element = NULL;
  if (!recipe.numbers) return NULL;
  if (own.combiner == MPI_COMBINER_STRUCT) {
    layout = struct_layout(recipe, depth);
  } else if (own.combiner == MPI_COMBINER_F90_REAL || own.combiner == MPI_COMBINER_F90_COMPLEX) {
    layout = real_layout(size, own.combiner == MPI_COMBINER_F90_REAL ? 1 : 2, recipe.numbers[0]);
  } else if (own.combiner == MPI_COMBINER_F90_INTEGER) {
    layout = basic_layout(size, 0);
  } else if (own.types == 1 && (element = decode_type(recipe.types[0], depth + 1))) {
    layout = repeated_layout(own.combiner, recipe.numbers, element);
  }
  drop_layout(element);
  for (MPI_Count i = 0; i < own.types; i++) {
    if (is_derived(recipe.types[i])) PMPI_Type_free(&recipe.types[i]);
  }
  free(recipe.numbers);
  return layout;
}

/* A layout counts only if it has the size that MPI gives its type. */
static struct type_layout *decode_type(MPI_Datatype type, int depth) {
  if (depth > DEEPEST_TYPE) return NULL;
  MPI_Count size = 0, lower;
  struct envelope own = envelope_of(type);
  PMPI_Type_size_x(type, &size);
  struct type_layout *layout =
      own.combiner == MPI_COMBINER_NAMED ? named_layout(type, size) : made_layout(type, own, size, depth);
  if (layout && layout->size == size && PMPI_Type_get_extent_x(type, &lower, &layout->extent) == MPI_SUCCESS) {
    return layout;
  }
  drop_layout(layout);
  return NULL;
}

static int on_type_freed(MPI_Datatype type, int key, void *layout, void *state) {
  (void)type, (void)key, (void)state;
  drop_layout(layout);
  return MPI_SUCCESS;
}

/* The type must be valid. The caller drops the layout. */
static struct type_layout *layout_of(MPI_Datatype type) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static int key = MPI_KEYVAL_INVALID;
  struct type_layout *layout = NULL;
  int is_known = 0;
  pthread_mutex_lock(&lock);
  if (key == MPI_KEYVAL_INVALID) PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, on_type_freed, &key, NULL);
  PMPI_Type_get_attr(type, key, &layout, &is_known);
  if (!is_known) PMPI_Type_set_attr(type, key, layout = decode_type(type, 0));
  keep_layout(layout);
  pthread_mutex_unlock(&lock);
  return layout;
}
