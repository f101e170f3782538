/// Measures the most that this machine can compute and move.
#pragma once

#include "compile/Compile.h"

namespace tw {

struct Roofline {
  /// In f32, on all of the threads.
  double flopsPerSecond = 0, bytesPerSecond = 0;
  int threads = 1;

  /// The least time in which `kernel` could run, and 0 where its work is not
  /// known.
  double leastSeconds(const KernelReport &kernel) const {
    return std::max(kernel.executedFlops / flopsPerSecond,
                    kernel.bytes / bytesPerSecond);
  }
};

/// Times a loop of multiply-adds, and a stream through `workingBytes`, so that
/// the bandwidth is that of the cache which a program of that size lives in.
llvm::Expected<Roofline> measureRoofline(MLIRContext &context,
                                         const CompileOptions &options,
                                         int64_t workingBytes);

} // namespace tw
