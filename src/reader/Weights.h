/// Keeps large `dense_resource` blobs away from MLIR's lexer, which copies each
/// one twice and decodes it slowly.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw {

class Weights {
public:
  /// `source` is text, and must outlive this object.
  explicit Weights(const llvm::MemoryBuffer &source);

  /// The source with a short stand-in for each large blob, on the same lines.
  StringRef text() const { return shortened; }

  /// Gives the resources of `module`, parsed from `text()`, their real bytes.
  LogicalResult restore(ModuleOp module) const;

private:
  const llvm::MemoryBuffer &source;
  std::string shortened;
  /// The digits of each blob, after those of its alignment.
  std::vector<StringRef> blobs;
};

/// Refuses a `dense_resource` whose bytes are missing or do not fit its type.
LogicalResult checkWeights(ModuleOp module);

} // namespace tw
