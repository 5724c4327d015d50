/* The ranks share the work of `relax`, and each faults in all the pages of `replicate`. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sys/mman.h>

enum { STEPS = 10, PAGE = 4096, PAGES = 8000, TERMS = 12000000 };
static volatile double sink;

__attribute__((noipa)) void replicate(void) {
  volatile char *memory = mmap(0, PAGE * PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void *)memory, PAGE * PAGES, MADV_NOHUGEPAGE);
  for (int page = 0; page < PAGES; page++) memory[page * PAGE] = 1;
  munmap((void *)memory, PAGE * PAGES);
  sink = 0;
}

__attribute__((noipa)) void relax(int terms) {
  for (int i = 0; i < terms; i++) sink += i;
}

int main(int argc, char **argv) {
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int step = 0; step < STEPS; step++) {
    replicate();
    relax(TERMS / size);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
