/* Reads from a module's .eh_frame how to get from a function to its caller. The format is that of DWARF's call
 * frame information, with the changes of the Linux Standard Base. Only three registers are followed. */

/* What an offset counts from. The frame's base, DWARF's CFA, is the caller's stack pointer. */
enum anchor { UNCHANGED, UNDEFINED, FROM_BASE, FROM_SP, FROM_FP, NOT_FOLLOWED };

struct position {
  enum anchor anchor : 8;
  /* Of the base only: it is stored there. The registers always are. */
  unsigned is_indirect : 8;
  int32_t offset;
};

struct layout {
  struct position base, return_address, fp;
};

struct description {
  uintptr_t function;
  int is_signal_frame;
  struct layout layout;
};

static uint64_t take_unsigned(const uint8_t **at) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    uint8_t byte = *(*at)++;
    value |= (uint64_t)(byte & 0x7F) << (shift & 63);
    if (byte < 0x80) return value;
  }
}

static int64_t take_signed(const uint8_t **at) {
  const uint8_t *start = *at;
  uint64_t value = take_unsigned(at);
  long unused = 64 - 7 * (*at - start);
  return unused > 0 ? (int64_t)(value << unused) >> unused : (int64_t)value;
}

#define TAKE(type, at) \
  ({ type taken; memcpy(&taken, *(at), sizeof taken); *(at) += sizeof taken; taken; })

enum { FORMAT_BITS = 0x0F, RELATION_BITS = 0x70, FROM_ITSELF = 0x10, FOUR_BYTES_FROM_INDEX = 0x3B };

static uintptr_t take_encoded(const uint8_t **at, uint8_t encoding) {
  uintptr_t origin = (encoding & RELATION_BITS) == FROM_ITSELF ? (uintptr_t)*at : 0;
  switch (encoding & FORMAT_BITS) {
    case 0x1: return origin + take_unsigned(at);
    case 0x2: return origin + TAKE(uint16_t, at);
    case 0x3: return origin + TAKE(uint32_t, at);
    case 0x9: return origin + (uintptr_t)take_signed(at);
    case 0xA: return origin + (uintptr_t)TAKE(int16_t, at);
    case 0xB: return origin + (uintptr_t)TAKE(int32_t, at);
    default: return origin + TAKE(uint64_t, at);
  }
}

/* The entry of the last function that begins at or before the address, or NULL. */
static const uint8_t *entry_before(const uint8_t *index, uintptr_t address) {
  if (!index || index[0] != 1 || index[3] != FOUR_BYTES_FROM_INDEX) return NULL;
  const uint8_t *at = index + 4;
  take_encoded(&at, index[1]);
  size_t low = 0, high = take_encoded(&at, index[2]);
  const struct { int32_t function, entry; } *table = (const void *)at;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if ((uintptr_t)(index + table[middle].function) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low ? index + table[low - 1].entry : NULL;
}

/* What the functions of one CIE share. */
struct common {
  uint64_t code_factor, return_register;
  int64_t data_factor;
  uint8_t address_encoding;
  int has_extras, is_signal_frame;
  const uint8_t *instructions, *end;
};

static struct common read_common(const uint8_t *at) {
  struct common common = {0};
  uint32_t length = TAKE(uint32_t, &at);
  common.end = at + length;
  at += sizeof(uint32_t);
  uint8_t version = *at++;
  const uint8_t *letter = at;
  while (*at++) continue;
  common.code_factor = take_unsigned(&at);
  common.data_factor = take_signed(&at);
  common.return_register = version == 1 ? *at++ : take_unsigned(&at);
  common.has_extras = *letter == 'z';
  uint64_t extras = common.has_extras ? take_unsigned(&at) : 0;
  common.instructions = at + extras;
  for (; common.has_extras && *letter; letter++) {
    if (*letter == 'R') common.address_encoding = *at;
    if (*letter == 'R' || *letter == 'L' || *letter == 'P') at++;
    if (*letter == 'P') take_encoded(&at, at[-1]);
    if (*letter == 'S') common.is_signal_frame = 1;
  }
  return common;
}

static enum anchor anchor_of(uint64_t number) {
  return number == SP_REGISTER ? FROM_SP : number == FP_REGISTER ? FROM_FP : NOT_FOLLOWED;
}

/* Signal frames and realigned stacks need only a register, an offset and perhaps one load. */
static struct position take_expression(const uint8_t **at) {
  enum { LOAD = 0x06, FIRST_REGISTER = 0x70 };
  uint64_t length = take_unsigned(at);
  const uint8_t *next = *at, *end = *at += length;
  struct position position = {anchor_of((uint8_t)(*next++ - FIRST_REGISTER)), 0, 0};
  if (position.anchor == NOT_FOLLOWED) return position;
  position.offset = (int32_t)take_signed(&next);
  position.is_indirect = next < end && *next == LOAD;
  if (next + position.is_indirect != end) position.anchor = NOT_FOLLOWED;
  return position;
}

enum instruction {
  NOTHING, SET_ADDRESS, ADVANCE_1, ADVANCE_2, ADVANCE_4, SAVE_EXTENDED, RESTORE_EXTENDED, UNDEFINE, KEEP, MOVE,
  REMEMBER, RECALL, DEFINE_BASE, BASE_REGISTER, BASE_OFFSET, BASE_EXPRESSION, SAVE_AT_EXPRESSION, SAVE_SIGNED,
  DEFINE_BASE_SIGNED, BASE_OFFSET_SIGNED, VALUE_OFFSET, VALUE_OFFSET_SIGNED, VALUE_EXPRESSION,
  TOGGLE_SIGNATURE = 0x2D, SIZE_OF_ARGUMENTS,
  /* These three have an operand in their low bits. */
  ADVANCE = 0x40, SAVE = 0x80, RESTORE = 0xC0, OPERAND_BITS = 0x3F
};

enum { MOST_REMEMBERED = 4 };

struct machine {
  const struct common *common;
  uintptr_t address;
  struct layout now, initial, remembered[MOST_REMEMBERED];
  int remembered_count;
  struct position ignored;
};

static struct position *register_in(struct machine *machine, struct layout *layout, uint64_t number) {
  if (number == machine->common->return_register) return &layout->return_address;
  return number == FP_REGISTER ? &layout->fp : &machine->ignored;
}

/* For the instructions that say where a register is. Returns 0 for any other. */
static int place_register(struct machine *machine, enum instruction code, uint64_t number, const uint8_t **at) {
  struct position *saved = register_in(machine, &machine->now, number);
  int64_t factor = machine->common->data_factor;
  switch (code) {
    case SAVE: case SAVE_EXTENDED: *saved = (struct position){FROM_BASE, 0, (int32_t)((int64_t)take_unsigned(at) * factor)}; break;
    case SAVE_SIGNED: *saved = (struct position){FROM_BASE, 0, (int32_t)(take_signed(at) * factor)}; break;
    case SAVE_AT_EXPRESSION:
      *saved = take_expression(at);
      if (saved->is_indirect) saved->anchor = NOT_FOLLOWED;
      break;
    case RESTORE: case RESTORE_EXTENDED: *saved = *register_in(machine, &machine->initial, number); break;
    case UNDEFINE: saved->anchor = UNDEFINED; break;
    case KEEP: saved->anchor = UNCHANGED; break;
    case MOVE: case VALUE_OFFSET: case VALUE_OFFSET_SIGNED: take_unsigned(at), saved->anchor = NOT_FOLLOWED; break;
    case VALUE_EXPRESSION: take_expression(at), saved->anchor = NOT_FOLLOWED; break;
    default: return 0;
  }
  return 1;
}

/* Returns 0 for an instruction that is not known. */
static int obey(struct machine *machine, const uint8_t **at) {
  const struct common *common = machine->common;
  struct position *base = &machine->now.base;
  uint8_t byte = *(*at)++;
  enum instruction code = byte > OPERAND_BITS ? byte & ~OPERAND_BITS : byte;
  switch (code) {
    case NOTHING: case TOGGLE_SIGNATURE: break;
    case SIZE_OF_ARGUMENTS: take_unsigned(at); break;
    case SET_ADDRESS: machine->address = take_encoded(at, common->address_encoding); break;
    case ADVANCE: machine->address += (byte & OPERAND_BITS) * common->code_factor; break;
    case ADVANCE_1: machine->address += TAKE(uint8_t, at) * common->code_factor; break;
    case ADVANCE_2: machine->address += TAKE(uint16_t, at) * common->code_factor; break;
    case ADVANCE_4: machine->address += TAKE(uint32_t, at) * common->code_factor; break;
    case REMEMBER:
      if (machine->remembered_count == MOST_REMEMBERED) return 0;
      machine->remembered[machine->remembered_count++] = machine->now;
      break;
    case RECALL:
      if (machine->remembered_count == 0) return 0;
      machine->now = machine->remembered[--machine->remembered_count];
      break;
    case DEFINE_BASE: case DEFINE_BASE_SIGNED: case BASE_REGISTER:
      *base = (struct position){anchor_of(take_unsigned(at)), 0, base->offset};
      if (code == DEFINE_BASE) base->offset = (int32_t)take_unsigned(at);
      if (code == DEFINE_BASE_SIGNED) base->offset = (int32_t)(take_signed(at) * common->data_factor);
      break;
    case BASE_OFFSET: base->offset = (int32_t)take_unsigned(at); break;
    case BASE_OFFSET_SIGNED: base->offset = (int32_t)(take_signed(at) * common->data_factor); break;
    case BASE_EXPRESSION: *base = take_expression(at); break;
    case SAVE: case RESTORE: return place_register(machine, code, byte & OPERAND_BITS, at);
    default: return place_register(machine, code, take_unsigned(at), at);
  }
  return 1;
}

static int run_until(struct machine *machine, const uint8_t *at, const uint8_t *end, uintptr_t address) {
  while (at < end && machine->address <= address) {
    if (!obey(machine, &at)) return 0;
  }
  return 1;
}

/* Returns 0 if the module does not describe the instruction at this address. */
static int describe(const struct module *module, uintptr_t address, struct description *found) {
  const uint8_t *at = entry_before(module->frame_index, address);
  uint32_t length = at ? TAKE(uint32_t, &at) : 0;
  if (length == 0 || length == UINT32_MAX) return 0;
  const uint8_t *field = at, *end = at + length;
  struct common common = read_common(field - TAKE(uint32_t, &at));
  uintptr_t function = take_encoded(&at, common.address_encoding);
  if (address - function >= take_encoded(&at, common.address_encoding & FORMAT_BITS)) return 0;
  uint64_t extras = common.has_extras ? take_unsigned(&at) : 0;

  struct machine machine = {.common = &common, .address = function};
  if (!run_until(&machine, common.instructions, common.end, address)) return 0;
  machine.initial = machine.now;
  if (!run_until(&machine, at + extras, end, address)) return 0;
  *found = (struct description){function, common.is_signal_frame, machine.now};
  return 1;
}
