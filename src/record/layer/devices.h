/* Whether memory may be read. That of a device would crash the program, or be moved to the host. */

static struct {
  /* How many libraries had been loaded at the last look for drivers. */
  unsigned long long loads;
  int (*cuda_attribute)(void *value, int attribute, uintptr_t address);
  int (*hsa_info)(uintptr_t address, void *info, void *allocator, void *agent_count, void *agents);
} drivers;

struct driver_search {
  unsigned long long loads;
  const char *cuda, *hsa;
};

static int look_for_drivers(struct dl_phdr_info *module, size_t size, void *state) {
  (void)size;
  struct driver_search *search = state;
  search->loads = module->dlpi_adds;
  if (search->loads == __atomic_load_n(&drivers.loads, __ATOMIC_ACQUIRE)) return 1;
  if (strstr(module->dlpi_name, "/libcuda.so")) search->cuda = module->dlpi_name;
  if (strstr(module->dlpi_name, "/libhsa-runtime64")) search->hsa = module->dlpi_name;
  return 0;
}

/* The library is never closed, so the function stays. */
static void find_in_driver(void **function, const char *path, const char *name) {
  void *library = path && !__atomic_load_n(function, __ATOMIC_RELAXED) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (library) __atomic_store_n(function, dlsym(library, name), __ATOMIC_RELAXED);
}

/* Only drivers that the program has loaded are asked. Unlike the runtimes above them, they start no device for
 * that, and keep no last error that the program would see. */
static int is_on_device(uintptr_t address) {
  enum { CUDA_MEMORY_TYPE = 2, CUDA_HOST = 1, HSA_UNKNOWN = 0, HSA_LOCKED_HOST = 2 };
  struct driver_search search = {0};
  if (!dl_iterate_phdr(look_for_drivers, &search)) {
    find_in_driver((void **)&drivers.cuda_attribute, search.cuda, "cuPointerGetAttribute");
    find_in_driver((void **)&drivers.hsa_info, search.hsa, "hsa_amd_pointer_info");
    __atomic_store_n(&drivers.loads, search.loads, __ATOMIC_RELEASE);
  }
  unsigned type = CUDA_HOST;
  if (drivers.cuda_attribute && drivers.cuda_attribute(&type, CUDA_MEMORY_TYPE, address) == 0 && type != CUDA_HOST) {
    return 1;
  }
  struct {
    uint32_t size, type;
    uint64_t others[15];
  } info = {.size = sizeof info};
  return drivers.hsa_info && drivers.hsa_info(address, &info, NULL, NULL, NULL) == 0 && info.type != HSA_UNKNOWN &&
         info.type != HSA_LOCKED_HOST;
}

/* The kernel reads a mask of signals before it refuses a wrong action. That costs far less than `read_safely`. */
static int is_mapped(uintptr_t address) {
  enum { WRONG_ACTION = -1, MASK_BYTES = 8 };
  return syscall(SYS_rt_sigprocmask, WRONG_ACTION, address - address % MASK_BYTES, NULL, (size_t)MASK_BYTES) != 0 &&
         errno == EINVAL;
}

/* The kernel knows of other devices, and of a bad address for which the program expects an error from MPI. */
static int may_read(uintptr_t address) {
  int programs_error = errno, may = !is_on_device(address) && is_mapped(address);
  errno = programs_error;
  return may;
}
