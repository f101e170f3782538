/* Prints one core's peak in f32 GFLOP/s, from independent multiply-adds. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { lanes = 16 };
#elif defined(__AVX__)
enum { lanes = 8 };
#else
enum { lanes = 4 };
#endif
enum { chains = 12, steps = 1 << 21, repeats = 50 };
typedef float Vector __attribute__((ext_vector_type(lanes)));

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void) {
  volatile Vector opaque = 0.5f;
  double least = 1e9;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    Vector factor = opaque, sums[chains];
    for (int chain = 0; chain < chains; ++chain)
      sums[chain] = opaque;
    double start = now();
    for (int step = 0; step < steps; ++step)
      for (int chain = 0; chain < chains; ++chain)
        sums[chain] = sums[chain] * factor + factor;
    for (int chain = 0; chain < chains; ++chain)
      opaque = sums[chain] * 0.5f;
    double seconds = now() - start;
    least = seconds < least ? seconds : least;
  }
  printf("%.1f\n", 2.0 * lanes * chains * steps / least / 1e9);
  return 0;
}
