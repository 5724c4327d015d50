/* A site is an MPI function with the stack that called it. Each is written once, and numbered. */
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unwind.h>

/* A place on the stack: where a function's frame begins, and where it returns to. */
struct frame {
  uintptr_t base, caller;
};

#define THIS_FRAME ((struct frame){(uintptr_t)__builtin_dwarf_cfa(), (uintptr_t)__builtin_return_address(0)})
#define NO_FRAME ((struct frame){0, 0})

enum { SITE_SLOTS = 1 << 13 };

struct sites {
  struct {
    uint64_t hash;
    int64_t number;
  } slots[SITE_SLOTS];
  int64_t count;
  int used_slots, module_count;
  /* By name, since the loader uses its own records again. */
  char **modules;
  /* Kept here, since a thread's stack may be small. The one more tells that there are too many. */
  void *frames[DEEPEST_STACK + 1];
  int64_t numbers[2 * DEEPEST_STACK];
};

static inline uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
  return hash ^ hash >> 32;
}

static int (*unwind)(void **frames, int most);

/* libunwind caches its work, and is many times faster than glibc. */
static void choose_unwinder(void) {
  void *library = dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL);
  void *fast = library ? dlsym(library, "unw_backtrace") : NULL;
  unwind = fast ? (int (*)(void **, int))fast : backtrace;
}

static void forget_modules(struct sites *sites) {
  for (int i = 0; i < sites->module_count; i++) free(sites->modules[i]);
  free(sites->modules);
}

/* Returns the module's number, or -1 if there is no memory for it. */
static int module_number(struct sites *sites, struct stream *stream, const struct link_map *module) {
  const char *name = *module->l_name ? module->l_name : "/proc/self/exe";
  for (int i = 0; i < sites->module_count; i++) {
    if (strcmp(sites->modules[i], name) == 0) return i;
  }
  char **modules = realloc(sites->modules, ((size_t)sites->module_count + 1) * sizeof *modules);
  if (modules) sites->modules = modules;
  if (!modules || !(modules[sites->module_count] = strdup(name))) {
    stream->header->failure = ENOMEM;
    return -1;
  }
  char path[PATH_MAX];
  struct stat status = {0};
  int is_found = realpath(name, path) && stat(path, &status) == 0;
  begin_record(stream);
  put_text(stream, is_found ? path : name);
  put_number(stream, status.st_size);
  put_number(stream, status.st_mtime);
  end_record(stream, TAG_MODULE);
  return sites->module_count++;
}

static __attribute__((noinline)) void write_site(struct sites *sites, struct stream *stream, const char *call,
                                                 void **frames, int depth) {
  Dl_info layer, gate, info;
  int64_t *numbers = sites->numbers;
  int count = 0;
  dladdr(&unwind, &layer);
  dladdr(&settings, &gate);
  for (int i = 0; i < depth && i < DEEPEST_STACK; i++) {
    struct link_map *module;
    if (!dladdr1(frames[i], &info, (void **)&module, RTLD_DL_LINKMAP)) continue;
    int is_ours = info.dli_fbase == layer.dli_fbase || info.dli_fbase == gate.dli_fbase;
    if (!is_ours && (numbers[count] = module_number(sites, stream, module)) >= 0) {
      numbers[count + 1] = (int64_t)((uintptr_t)frames[i] - module->l_addr);
      count += 2;
    }
  }
  begin_record(stream);
  put_text(stream, call);
  put_number(stream, count / 2);
  for (int i = 0; i < count; i++) put_number(stream, numbers[i]);
  end_record(stream, TAG_SITE);
  if (depth > DEEPEST_STACK) put_record(stream, TAG_CUT, NULL, 0);
}

static __attribute__((noinline)) int64_t site_of_frames(struct sites *sites, struct stream *stream, const char *call,
                                                        int depth) {
  void **frames = sites->frames;
  uint64_t hash = mix(0, (uintptr_t)call);
  for (int i = 0; i < depth; i++) hash = mix(hash, (uintptr_t)frames[i]);
  size_t slot = hash % SITE_SLOTS;
  while (sites->slots[slot].hash != 0 && sites->slots[slot].hash != hash) slot = (slot + 1) % SITE_SLOTS;
  if (sites->slots[slot].hash == hash) return sites->slots[slot].number;
  if (++sites->used_slots > SITE_SLOTS / 2) {
    /* Forgetting bounds the memory; a site that comes again is written again. */
    memset(sites->slots, 0, sizeof sites->slots);
    sites->used_slots = 1;
    slot = hash % SITE_SLOTS;
  }
  write_site(sites, stream, call, frames, depth);
  sites->slots[slot].hash = hash;
  return sites->slots[slot].number = sites->count++;
}

/* Always inlined, since each frame adds to the cost of unwinding. */
static inline __attribute__((always_inline)) int64_t site_number(struct sites *sites, struct stream *stream,
                                                                 const char *call) {
  return site_of_frames(sites, stream, call, unwind ? unwind(sites->frames, DEEPEST_STACK + 1) : 0);
}
