/// How a builder says that it cannot build what it was asked for.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/Twine.h"
#include <string>

namespace tw::ops {

/// Thrown by builders, and caught by the front end, which knows the place.
struct Refusal {
  std::string cause;
  /// The request was well formed, but running it would be sure to fail.
  bool failsWhenRun = false;
};

[[noreturn]] void refuse(const Twine &cause);
void refuseUnless(bool holds, const Twine &cause);

} // namespace tw::ops
