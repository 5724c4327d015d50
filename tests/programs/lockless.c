/* Preloaded, it makes the file system one without locks. */
#include <errno.h>

int flock(int file, int operation) {
  errno = ENOSYS;
  return -1;
}
