/* Prints the stacks of three receives, as CSMPI does. */
#include <execinfo.h>
#include <stdio.h>

static void receive(int number) {
  void *frames[64];
  int depth = backtrace(frames, 64);
  printf("%d, ", number);
  for (int i = 0; i < depth; i++) printf("%p ", frames[i]);
  puts("");
}

int main(void) {
  puts("Callstacks for MPI Function: MPI_Recv");
  for (int number = 0; number < 3; number++) receive(number);
}
