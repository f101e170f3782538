/// The C functions that a library offers, and the header that declares them.
#pragma once

#include "link/Object.h"
#include "schedule/Report.h"
#include "support/Signature.h"

namespace tw {

struct Interface {
  /// The NAME in `NAME_ENTRY`.
  std::string name;
  Signature signature;
  /// 0 leaves the number to the environment.
  int defaultThreads = 0;
};

/// The public functions, and what the runtime needs to know of the library.
/// They are compiled for any CPU of `target`'s kind, so that they can refuse
/// one that is too old.
Unit makeExports(const Interface &interface, const Target &target);

std::string makeHeader(const Interface &interface, const Report &report);

} // namespace tw
