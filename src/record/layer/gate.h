/* The gate is what is preloaded, into shells and ssh too. So it needs no MPI library, which can take
 * long to load and bring other versions of theirs. It loads the layer with the first MPI call. */
#include <stdint.h>

/* `wrapper` stays NULL where nothing is recorded. */
struct route {
  void *wrapper, *real;
};

/* It lies beside the gate. Loaded globally, it also makes an MPI library visible that Python has loaded privately. */
static void *load_layer(void) {
  Dl_info gate;
  char path[PATH_MAX];
  dladdr(&originals, &gate);
  snprintf(path, sizeof path, "%.*s.so", (int)(strrchr(gate.dli_fname, '.') - gate.dli_fname), gate.dli_fname);
  void *layer = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
  if (!layer) die("the recorder cannot be loaded", dlerror());
  return layer;
}

static __attribute__((noinline)) void find_route(struct route *route, const char *wrapper, const char *real) {
  /* A constructor of the program's may run before ours. */
  read_settings();
  if (settings.folder) {
    __atomic_store_n(&route->wrapper, dlsym(load_layer(), wrapper), __ATOMIC_RELAXED);
  } else if (!dlsym(RTLD_NEXT, real)) {
    load_layer();
  }
  next_function(&route->real, real);
}

/* A program built with AddressSanitizer would refuse to start behind a preloaded library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
