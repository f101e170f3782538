/// Ways to watch a compilation: `--print-after`, `--verify-each` and
/// `--time-passes`.
#pragma once

#include "support/PhaseTimes.h"
#include "llvm/Support/Error.h"
#include <functional>

namespace tw {

struct Graph;

struct Instruments {
  /// Names of passes, or `all`.
  std::vector<std::string> printAfter;
  std::function<void(StringRef)> print;
  bool verifyEach = false;
  PhaseTimes *times = nullptr;

  bool watchPasses() const {
    return !printAfter.empty() || verifyEach || times;
  }
  void lap(StringRef phase) const {
    if (times)
      times->lap(phase);
  }
  /// Fails where `pass` has left `graph` broken.
  llvm::Error afterPass(StringRef pass, const Graph &graph) const;
};

} // namespace tw
