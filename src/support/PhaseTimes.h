/// Where a compilation's time goes.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/StringRef.h"
#include <chrono>
#include <string>
#include <vector>

namespace tw {

/// A stopwatch with named laps. Laps of one name add up.
class PhaseTimes {
public:
  /// Charges the time since the last lap to `phase`.
  void lap(StringRef phase);
  /// A line per phase, in the order of their first laps, and the total.
  std::string table() const;

private:
  std::chrono::steady_clock::time_point last = std::chrono::steady_clock::now();
  std::vector<std::pair<std::string, double>> seconds;
};

} // namespace tw
