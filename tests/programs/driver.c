/* Stands in for the drivers of CUDA and ROCm. One page belongs to its device. */
#include <stdint.h>

char *device_page;

static int is_on_device(uintptr_t address) { return address - (uintptr_t)device_page < 4096; }

int cuPointerGetAttribute(unsigned *memory_type, int attribute, uintptr_t address) {
  enum { INVALID_VALUE = 1, MEMORY_TYPE = 2, DEVICE = 2 };
  if (attribute != MEMORY_TYPE || !is_on_device(address)) return INVALID_VALUE;
  *memory_type = DEVICE;
  return 0;
}

int hsa_amd_pointer_info(uintptr_t address, uint32_t *size_and_type) {
  size_and_type[1] = (uint32_t)is_on_device(address);
  return 0;
}
