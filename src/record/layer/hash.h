/* A fast hash of a stream of bytes, which does not depend on how the stream is cut. It resists chance, not attack.
 * Each word is mixed with the key of its stripe, and the product of its halves is added to its lane. */
#include <stdint.h>
#include <string.h>

enum { LANES = 16, STRIPE = LANES * sizeof(uint64_t) };
/* Tables and JSON keep a number of this many bits exact. */
enum { HASH_BITS = 52 };

struct hash {
  uint64_t length, sums[LANES];
  /* The last stripe, while it is not full. */
  unsigned char rest[STRIPE];
};

static inline uint64_t stir(uint64_t state, uint64_t word) {
  state = (state ^ word) * 0x9E3779B97F4A7C15u;
  state = (state ^ state >> 32) * 0xBF58476D1CE4E5B9u;
  return state ^ state >> 29;
}

/* With keys in even steps, two changes could cancel each other. */
static inline uint64_t key_of(uint64_t stripe) { return stir(0, stripe + 1); }

static void add_stripes_plainly(uint64_t *restrict sums, uint64_t first, const unsigned char *bytes, size_t count) {
  for (uint64_t stripe = first; stripe < first + count; stripe++) {
    for (int lane = 0; lane < LANES; lane++, bytes += sizeof(uint64_t)) {
      uint64_t word;
      memcpy(&word, bytes, sizeof word);
      uint64_t keyed = word ^ key_of(stripe);
      sums[lane] += (keyed & UINT32_MAX) * (keyed >> 32) + word;
    }
  }
}

#if defined(__x86_64__) && !defined(__NVCOMPILER)
typedef uint64_t four_words __attribute__((vector_size(32)));
typedef int eight_halves __attribute__((vector_size(32)));

static __attribute__((target("avx2"))) void add_stripes_with_avx2(uint64_t *sums, uint64_t first,
                                                                  const unsigned char *bytes, size_t count) {
  four_words own[LANES / 4];
  memcpy(own, sums, sizeof own);
  for (uint64_t stripe = first; stripe < first + count; stripe++) {
#pragma GCC unroll 4
    for (int i = 0; i < LANES / 4; i++, bytes += sizeof(four_words)) {
      four_words words;
      memcpy(&words, bytes, sizeof words);
      four_words keyed = words ^ key_of(stripe);
      own[i] += (four_words)__builtin_ia32_pmuludq256((eight_halves)keyed, (eight_halves)(keyed >> 32)) + words;
    }
  }
  memcpy(sums, own, sizeof own);
}
#define add_stripes (__builtin_cpu_supports("avx2") ? add_stripes_with_avx2 : add_stripes_plainly)
#else
#define add_stripes add_stripes_plainly
#endif

static inline void hash_bytes(struct hash *hash, const unsigned char *bytes, size_t size) {
  while (size > 0) {
    size_t held = hash->length % STRIPE, step = size < STRIPE - held ? size : STRIPE - held;
    if (step == STRIPE) {
      step = size - size % STRIPE;
      add_stripes(hash->sums, hash->length / STRIPE, bytes, step / STRIPE);
    } else {
      memcpy(hash->rest + held, bytes, step);
      if (held + step == STRIPE) add_stripes(hash->sums, hash->length / STRIPE, hash->rest, 1);
    }
    hash->length += step, bytes += step, size -= step;
  }
}

/* It is positive. */
static int64_t finish_hash(struct hash *hash) {
  size_t held = hash->length % STRIPE;
  uint64_t state = stir(0, hash->length), word;
  for (int lane = 0; lane < LANES && hash->length >= STRIPE; lane++) state = stir(state, hash->sums[lane]);
  memset(hash->rest + held, 0, STRIPE - held);
  for (size_t at = 0; at < held; at += sizeof word) {
    memcpy(&word, hash->rest + at, sizeof word);
    state = stir(state, word);
  }
  return (int64_t)(state >> (64 - HASH_BITS)) + 1;
}
