/* A library with copies and parts of functions, an alias, and assembly code. It is compiled, and never run. */
#include <stdio.h>
#include <stdlib.h>

volatile int sink;

static inline __attribute__((always_inline)) void innermost(int n) {
  for (int i = 0; i < n; i++) sink += i;
}

static inline __attribute__((always_inline)) void middle(int n) {
  innermost(n);
  sink = n;
}

static __attribute__((noinline)) int cloned(int *value, int fixed) { return sink * fixed + *value; }

int exported(int n) {
  middle(n);
  if (n == 77) {
    puts("rare");
    abort();
  }
  return cloned(&n, 3) + cloned(&n, 3);
}

void f(void) { sink = 5; }

void trailing_(void) { sink = 6; }

void __private_put(void) { sink = 7; }
void put(void) __attribute__((weak, alias("__private_put")));

void threaded(int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) sink += i;
}

__asm__(
    ".text\n"
    ".globl kernel\n.type kernel, %function\nkernel: nop; nop\nloop: nop; ret\n"
    ".type after_kernel, %function\nafter_kernel: .cfi_startproc; nop; ret; .cfi_endproc; .size after_kernel, .-after_kernel\n"
    ".globl untyped\nuntyped: .cfi_startproc; nop; ret; .cfi_endproc\n"
    ".type after_untyped, %function\nafter_untyped: nop; ret; .size after_untyped, .-after_untyped\n");
