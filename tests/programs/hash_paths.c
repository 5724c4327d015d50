/* Checks the layer's hash by itself. */
#include <assert.h>
#include <stdlib.h>

#include "../../src/record/layer/hash.h"

enum { SIZE = 5 * STRIPE + 11, BITS = 8 * SIZE };

static int64_t in_steps(const unsigned char *bytes, size_t size, size_t step) {
  struct hash hash = {0};
  for (size_t at = 0; at < size; at += step) hash_bytes(&hash, bytes + at, size - at < step ? size - at : step);
  return finish_hash(&hash);
}

static int ascending(const void *a, const void *b) { return (*(int64_t *)a > *(int64_t *)b) - (*(int64_t *)a < *(int64_t *)b); }

int main(void) {
  static unsigned char bytes[SIZE];
  static int64_t hashes[1 << 16];
  size_t count = 0;
  /* Zeros are the hardest case: each length, each single bit, and each pair of signs. */
  for (size_t size = 0; size <= SIZE; size++) hashes[count++] = in_steps(bytes, size, SIZE);
  for (int bit = 0; bit < BITS; bit++) {
    bytes[bit / 8] = (unsigned char)(1 << bit % 8);
    hashes[count++] = in_steps(bytes, SIZE, SIZE);
    for (int other = bit / 8 + 8; bit % 64 == 63 && other < SIZE; other += 8) {
      bytes[other] = 0x80;
      hashes[count++] = in_steps(bytes, SIZE, SIZE);
      bytes[other] = 0;
    }
    bytes[bit / 8] = 0;
  }
  qsort(hashes, count, sizeof *hashes, ascending);
  for (size_t i = 1; i < count; i++) assert(hashes[i - 1] != hashes[i]);

  for (int i = 0; i < SIZE; i++) bytes[i] = (unsigned char)rand();
  for (size_t step = 1; step < SIZE; step++) assert(in_steps(bytes, SIZE, step) == in_steps(bytes, SIZE, SIZE));
  uint64_t plain[LANES] = {0}, chosen[LANES] = {0};
  add_stripes_plainly(plain, 3, bytes + 1, 5);
  add_stripes(chosen, 3, bytes + 1, 5);
  assert(memcmp(plain, chosen, sizeof plain) == 0);
}
