/* What unwinding must know of a processor. The numbers of registers are DWARF's. */
#include <ucontext.h>

/* Where a function is, and its registers. Those that are unknown are 0. */
struct cursor {
  /* A return address, or one more than that of an instruction. */
  uintptr_t pc;
  uintptr_t sp, fp, link;
};

/* From `call_target`. */
enum { NO_CALL = 0, INDIRECT_CALL = 1 };

#if defined(__x86_64__)
#define CAN_UNWIND 1
enum { SP_REGISTER = 7, FP_REGISTER = 6, RED_ZONE = 128, CALL_PUSHES_ADDRESS = 1 };
/* From this version of Linux on, a CPU timer's signal waits for the end of a system call. */
enum { SAFE_TIMERS_MAJOR = 5, SAFE_TIMERS_MINOR = 10 };

static struct cursor cursor_of(const ucontext_t *context) {
  const greg_t *registers = context->uc_mcontext.gregs;
  return (struct cursor){registers[REG_RIP] + 1, registers[REG_RSP], registers[REG_RBP], 0};
}

static inline uintptr_t without_signature(uintptr_t address) { return address; }

enum { LONGEST_CALL = 7 };

/* Of the instruction that ends here. */
static uintptr_t call_target(const uint8_t *end) {
  enum { DIRECT = 0xE8, GROUP = 0xFF, CALL_IN_GROUP = 2 };
  int32_t distance;
  memcpy(&distance, end - sizeof distance, sizeof distance);
  uintptr_t target = (uintptr_t)end + (uintptr_t)(intptr_t)distance;
  if (end[-5] == DIRECT && module_at(target)) return target;
  for (int length = 2; length <= LONGEST_CALL; length++) {
    if (end[-length] == GROUP && (end[1 - length] >> 3 & 7) == CALL_IN_GROUP) return INDIRECT_CALL;
  }
  return NO_CALL;
}

#elif defined(__aarch64__)
#define CAN_UNWIND 1
enum { SP_REGISTER = 31, FP_REGISTER = 29, RED_ZONE = 0, CALL_PUSHES_ADDRESS = 0 };
enum { SAFE_TIMERS_MAJOR = 5, SAFE_TIMERS_MINOR = 17 };

static struct cursor cursor_of(const ucontext_t *context) {
  const mcontext_t *machine = &context->uc_mcontext;
  return (struct cursor){machine->pc + 1, machine->sp, machine->regs[29], machine->regs[30]};
}

/* XPACLRI, which does nothing where addresses are not signed. */
static inline uintptr_t without_signature(uintptr_t address) {
  register uintptr_t link __asm__("x30") = address;
  __asm__("hint #7" : "+r"(link));
  return link;
}

enum { LONGEST_CALL = 4 };

static uintptr_t call_target(const uint8_t *end) {
  uint32_t word;
  memcpy(&word, end - sizeof word, sizeof word);
  if ((word & 0xFC000000) == 0x94000000) return (uintptr_t)end - sizeof word + (uintptr_t)((int32_t)(word << 6) >> 4);
  return (word & 0xFEFFF000) == 0xD63F0000 ? INDIRECT_CALL : NO_CALL;
}

#else
/* The C library unwinds the stacks of MPI calls, and nothing is sampled. */
#define CAN_UNWIND 0
enum { SP_REGISTER, FP_REGISTER, RED_ZONE = 0, CALL_PUSHES_ADDRESS = 0, LONGEST_CALL = 0 };
enum { SAFE_TIMERS_MAJOR, SAFE_TIMERS_MINOR };

static struct cursor cursor_of(const ucontext_t *context) { return (void)context, (struct cursor){0, 0, 0, 0}; }

static inline uintptr_t without_signature(uintptr_t address) { return address; }

static uintptr_t call_target(const uint8_t *end) { return (void)end, NO_CALL; }
#endif
