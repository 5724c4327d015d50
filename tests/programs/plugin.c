/* A library to open late. Its function is named by -DWORK. */
#include <unistd.h>

#include "burn.h"

KEPT void WORK(double seconds) { BURN(seconds); }

void run(double seconds) {
  WORK(seconds);
  sink = 0;
}

void doze(int microseconds) {
  usleep(microseconds);
  sink = 1;
}

void call_back(void (*function)(void)) {
  function();
  sink = 2;
}
