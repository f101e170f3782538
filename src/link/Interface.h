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
  /// A library holds a version of the code for each of its CPUs. This is the
  /// one at hand, in the order in which they are tried.
  unsigned version = 0, versions = 1;
};

/// What a symbol of that version is called in the library.
std::string versionedName(StringRef symbol, unsigned version);

/// What the runtime needs to know of a version, and with the first the public
/// functions. They are compiled for any CPU of `target`'s kind, so that they
/// can refuse one that is too old.
Unit makeExports(const Interface &interface, const Target &target);

std::string makeHeader(const Interface &interface, const Report &report);

} // namespace tw
