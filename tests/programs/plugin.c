/* A library to open late. Its function is named by -DWORK. */
#include "burn.h"

KEPT void WORK(double seconds) { BURN(seconds); }

void run(double seconds) {
  WORK(seconds);
  sink = 0;
}
