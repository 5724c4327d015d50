/* The code that is loaded. A signal's handler must not ask the loader, which takes locks, so it reads this table. */
#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/uio.h>

/* One executable segment of a program or a library. */
struct module {
  uintptr_t start, end, base;
  /* The index of its tables for unwinding, or NULL. */
  const uint8_t *frame_index;
  char *name;
  int is_ours, is_loaded, is_seen;
};

enum { MOST_MODULES = 1 << 12 };

/* Entries are only ever added, so that a frame's module stays known after it is closed. */
static struct {
  struct module all[MOST_MODULES];
  int count;
  /* How many threads are in dlclose. Meanwhile the table may hold code that is gone. */
  int closing;
  /* How many samples are being taken. They read the code and its tables. */
  int walkers;
  /* It changes with the table. What was learnt about addresses before is then void. */
  unsigned generation;
  unsigned long long loader_changes;
  /* Shared by those who refresh the table. A child must not inherit the loader's lock from one of them. */
  pthread_rwlock_t forking;
} modules = {.forking = PTHREAD_RWLOCK_INITIALIZER};

/* A frame is one word: a module's index, and the offset of a return address within it. */
enum { OFFSET_BITS = 40 };
/* In place of a module: the offset leads to one of our own texts, which is the function's name. */
enum { NAMED_MODULE = MOST_MODULES };
/* An address that the table did not have yet, as it is. */
#define UNPLACED ((uint64_t)1 << 63)

static const char UNKNOWN_FUNCTION[] = UNKNOWN_NAME;
#define TEXTS_BASE ((uintptr_t)UNKNOWN_FUNCTION - ((uint64_t)1 << (OFFSET_BITS - 1)))

static inline uint64_t frame_in(int module, uint64_t offset) { return (uint64_t)module << OFFSET_BITS | offset; }

static inline int module_of(uint64_t frame) { return (int)(frame >> OFFSET_BITS); }

static inline uint64_t offset_of(uint64_t frame) { return frame & (((uint64_t)1 << OFFSET_BITS) - 1); }

static inline uint64_t named_frame(const char *name) { return frame_in(NAMED_MODULE, (uintptr_t)name - TEXTS_BASE); }

static const struct module *module_at(uintptr_t address) {
  const struct module *end = modules.all + __atomic_load_n(&modules.count, __ATOMIC_ACQUIRE);
  for (const struct module *module = modules.all; module < end; module++) {
    if (address >= module->start && address < module->end && module->is_loaded) return module;
  }
  return NULL;
}

static uint64_t frame_at(uintptr_t return_address) {
  const struct module *module = module_at(return_address - 1);
  return module ? frame_in((int)(module - modules.all), return_address - module->base) : return_address | UNPLACED;
}

static int holds(const struct dl_phdr_info *library, const void *address) {
  for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
    if (part->p_type == PT_LOAD && (uintptr_t)address - library->dlpi_addr - part->p_vaddr < part->p_memsz) return 1;
  }
  return 0;
}

static void see_module(struct module found) {
  for (struct module *known = modules.all; known < modules.all + modules.count; known++) {
    int is_in_place = known->start == found.start && known->end == found.end && known->frame_index == found.frame_index;
    if (is_in_place && strcmp(known->name, found.name) == 0) {
      known->is_seen = 1;
      return;
    }
  }
  if (modules.count == MOST_MODULES || !(found.name = strdup(found.name))) return;
  modules.all[modules.count] = found;
  __atomic_store_n(&modules.count, modules.count + 1, __ATOMIC_RELEASE);
}

static int see_library(struct dl_phdr_info *library, size_t size, void *state) {
  (void)size, (void)state;
  const ElfW(Phdr) *first = library->dlpi_phdr, *end = first + library->dlpi_phnum;
  struct module module = {.base = library->dlpi_addr,
                          .name = *library->dlpi_name ? (char *)library->dlpi_name : "/proc/self/exe",
                          .is_ours = holds(library, &modules) || holds(library, &settings),
                          .is_seen = 1};
  for (const ElfW(Phdr) *part = first; part < end; part++) {
    if (part->p_type == PT_GNU_EH_FRAME) module.frame_index = (const uint8_t *)(module.base + part->p_vaddr);
  }
  for (const ElfW(Phdr) *part = first; part < end; part++) {
    if (part->p_type != PT_LOAD || (part->p_flags & (PF_X | PF_R)) != (PF_X | PF_R)) continue;
    module.start = module.base + part->p_vaddr;
    module.end = module.start + part->p_memsz;
    see_module(module);
  }
  return 0;
}

/* The loader's lock guards the table. With one of our own, a program that closes libraries while it lists them
 * would take the two in the other order. */
static int refresh_within_loader(struct dl_phdr_info *first, size_t size, void *state) {
  (void)size, (void)state;
  unsigned long long changes = first->dlpi_adds + first->dlpi_subs;
  if (changes == modules.loader_changes) return 1;
  modules.loader_changes = changes;
  dl_iterate_phdr(see_library, NULL);
  for (struct module *module = modules.all; module < modules.all + modules.count; module++) {
    module->is_loaded = module->is_seen;
    module->is_seen = 0;
  }
  __atomic_add_fetch(&modules.generation, 1, __ATOMIC_RELEASE);
  return 1;
}

/* It costs next to nothing unless a library was opened or closed. Returns the table's generation. */
static unsigned refresh_modules(void) {
  pthread_rwlock_rdlock(&modules.forking);
  dl_iterate_phdr(refresh_within_loader, NULL);
  pthread_rwlock_unlock(&modules.forking);
  return __atomic_load_n(&modules.generation, __ATOMIC_ACQUIRE);
}

/* Returns whether the code in the table may be read. If so, it stays until `end_walk`. */
static int begin_walk(void) {
  __atomic_add_fetch(&modules.walkers, 1, __ATOMIC_SEQ_CST);
  return !__atomic_load_n(&modules.closing, __ATOMIC_SEQ_CST);
}

static void end_walk(void) { __atomic_sub_fetch(&modules.walkers, 1, __ATOMIC_SEQ_CST); }

static void closing_library(void) {
  __atomic_add_fetch(&modules.closing, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&modules.walkers, __ATOMIC_SEQ_CST)) sched_yield();
}

static void closed_library(void) {
  refresh_modules();
  __atomic_sub_fetch(&modules.closing, 1, __ATOMIC_SEQ_CST);
}

static void before_fork(void) { pthread_rwlock_wrlock(&modules.forking); }

static void in_parent(void) { pthread_rwlock_unlock(&modules.forking); }

static void in_child(void) {
  modules.forking = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
  modules.walkers = 0;
}

static void watch_modules(void) {
  refresh_modules();
  pthread_atfork(before_fork, in_parent, in_child);
  hooks.closing_library = closing_library;
  __atomic_store_n(&hooks.closed_library, closed_library, __ATOMIC_RELEASE);
}

/* For an address that may be anything. Returns how many bytes could be read. */
static size_t read_safely(void *to, uintptr_t from, size_t size) {
  struct iovec local = {to, size}, remote = {(void *)from, size};
  long count = syscall(SYS_process_vm_readv, getpid(), &local, 1, &remote, 1, 0);
  return count < 0 ? 0 : (size_t)count;
}
