/// Linked code, and the weights that it reads.
#pragma once

#include "graph/WeightEntry.h"
#include "support/Bytes.h"

namespace tw {

/// The two stay apart until a file is written, so that neither the assembler
/// nor the linker ever holds the weights, and no size is too large for them.
struct Image {
  /// A shared library or an object whose section of weights is a stub.
  std::string code;
  SharedBytes weights;
  /// Unless empty, the code takes a table of these entries' addresses in the
  /// place of its weights, and cannot be written as a file.
  std::vector<WeightEntry> entries = {};

  /// The bytes that, with the weights after them, make a complete file.
  llvm::Expected<std::string> fileHead() const;
};

/// Of the stub, which lies in a segment of its own, after all others.
constexpr StringLiteral weightsSection = ".weights";

} // namespace tw
