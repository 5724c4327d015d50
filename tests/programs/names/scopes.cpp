// Functions of C++, with and without mangled names. It is compiled, and never run.
#define INLINED __attribute__((always_inline))

volatile int sink;

namespace physics {
namespace {
INLINED inline void hidden(int n) { sink += n; }

struct Cell {
  INLINED void update(int n) { sink *= n; }
  __attribute__((noinline)) void apart(double x) { sink += int(x); }
};
}  // namespace

static INLINED inline void both(long n) { sink -= int(n); }
void (*pointer)(long) = both;

template <class T>
INLINED inline void scale(T n) {
  sink ^= n;
}

struct Pair {
  void compute(int n, double x);
};

void Pair::compute(int n, double x) {
  Cell cell;
  hidden(n);
  cell.update(n);
  cell.apart(x);
  both(n);
  scale(n);
  auto step = [&]() INLINED { sink |= n; };
  step();
#pragma omp parallel for
  for (int i = 0; i < n; i++) sink += i;
}
}  // namespace physics
