#include "target/Calibration.h"
#include "support/Bytes.h"
#include <ctime>

namespace tw {
namespace {

/// Leaves out the time that other programs get.
double ownSeconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return double(now.tv_sec) + 1e-9 * double(now.tv_nsec);
}

double fastestSeconds(int rounds, function_ref<void()> work) {
  double least = INFINITY;
  for (int round = 0; round < rounds; ++round) {
    double start = ownSeconds();
    work();
    least = std::min(least, ownSeconds() - start);
  }
  return least;
}

/// Each operation waits for the last, and takes a cycle on every core.
double secondsPerCycle() {
  constexpr int steps = 1 << 16;
  return fastestSeconds(16,
                        [] {
                          uint64_t value = 1, other = 3;
                          asm volatile("" : "+r"(other));
                          for (int step = 0; step < steps; ++step)
#pragma unroll
                            for (int part = 0; part < 4; ++part) {
                              value += other;
                              asm volatile("" : "+r"(value));
                            }
                        }) /
         (4 * steps);
}

/// One load fetches a whole line, so the width of the vectors has no say.
double bytesPerSecond(const volatile char *first, int64_t bytes, int rounds) {
  // Reading the clock takes a microsecond.
  int64_t passes = llvm::divideCeil(4 << 20, bytes);
  return passes * bytes / fastestSeconds(rounds, [&] {
           for (int64_t pass = 0; pass < passes; ++pass)
#pragma unroll 4
             for (int64_t line = 0; line < bytes;
                  line += Target::cacheLineBytes)
               (void)first[line];
         });
}

} // namespace

Bandwidths measureBandwidths(const Target &host) {
  const Bandwidths &usual = host.costs.bytesPerCycle;
  auto pages = llvm::expectedToOptional(allocatePages(2 * host.level3Bytes));
  if (!pages)
    return usual;
  llvm::fill((*pages)->getBuffer(), 1);
  double cycle = secondsPerCycle();
  constexpr double near = 1.4, furthest = 2;
  auto measure = [&](double expected, int64_t bytes, int rounds) {
    double ratio =
        cycle *
        bytesPerSecond((*pages)->getBufferStart(),
                       std::min(bytes, 2 * host.level3Bytes), rounds) /
        expected;
    return expected * (ratio < near && ratio > 1 / near
                           ? 1
                           : std::clamp(ratio, 1 / furthest, furthest));
  };
  // Other cores share the third cache, so a quiet moment says too much of it.
  double level3 =
      std::min(usual.level3, measure(usual.level3, host.level3Bytes / 4, 20));
  // A huge one also holds all that is meant to come from memory.
  return {measure(usual.level2, host.level2Bytes / 2, 20), level3,
          std::min(level3, measure(usual.memory, 2 * host.level3Bytes, 5))};
}

} // namespace tw
