/// Measures how long a call and its kernels take.
#pragma once

#include "execute/Executable.h"

namespace tw {

/// Seconds per call.
struct Timing {
  double median = 0, fastest = 0;
  /// The first and third quartiles.
  double low = 0, high = 0;
  int64_t calls = 0;
  /// Empty unless asked for.
  std::vector<double> kernels;
};

/// Warms up, then calls `executable` for about `seconds`, and at least three
/// times. With `kernels`, the count in its report, further calls time each one.
/// `arguments` are left as they were.
llvm::Expected<Timing> measure(const Executable &executable,
                               ArrayRef<Array> arguments, double seconds,
                               size_t kernels = 0);

/// Such as `1.25 ms`.
std::string formatSeconds(double seconds);

} // namespace tw
