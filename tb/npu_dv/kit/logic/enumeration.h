// What an enumeration's code is made of. V is as many numbers T, of WIDTH bits, as one instruction
// takes. They are written as vectors because one odd operation makes a compiler give up on a loop.
// <math.h> and <immintrin.h> would take longer to compile than all the rest: use __builtin_*.
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

#if WIDTH == 128
typedef __int128 T;
typedef unsigned __int128 UT;
#elif WIDTH == 64
typedef int64_t T;
typedef uint64_t UT;
#else
typedef int32_t T;
typedef uint32_t UT;
#endif

constexpr int BYTES = WIDTH == 128 ? 16 : __BIGGEST_ALIGNMENT__, N = BYTES / sizeof(T);
typedef T V __attribute__((vector_size(BYTES)));
typedef UT U __attribute__((vector_size(BYTES)));

INLINE V all(T x) { return V{} + x; }
INLINE V least(V a, V b) { return a < b ? a : b; }

template <class F, class... Vs>
INLINE V each(F function, Vs... arguments) {
  V result;
  for (int n = 0; n < N; n++) result[n] = function(arguments[n]...);
  return result;
}

INLINE V counting() {
  V result;
  for (int n = 0; n < N; n++) result[n] = n;
  return result;
}

INLINE bool any(V x) {
  T found = 0;
  for (int n = 0; n < N; n++) found |= x[n];
  return found;
}

// Of two numbers that fit in 32 bits, which is several times faster than a * b
INLINE V short_product(V a, V b) {
#if WIDTH == 64 && defined(__AVX2__)
  V product;
  asm("vpmuldq %2, %1, %0" : "=v"(product) : "v"(a), "v"(b));
  return product;
#else
  return a * b;
#endif
}

// Both round down, and give 0 for a divisor of 0. The second is for numbers that a double holds.
INLINE T quotient(T a, T b) {
  return b == 0 ? 0 : b == -1 ? -a : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

INLINE T short_quotient(T a, T b) {
  return __builtin_floor((double)(b ? a : 0) / (double)(b ? b : 1));
}
