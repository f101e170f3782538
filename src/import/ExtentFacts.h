/// What is known of a function's dynamic extents, and what is guessed.
#pragma once

#include "graph/Graph.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace tw {

/// A tensor or buffer, and one of its dimensions.
using Extent = std::pair<Value, unsigned>;

/// The bounds and equalities of arguments' extents that assertions have
/// established so far.
class ExtentFacts {
public:
  /// `check` has to come before all that is asked later.
  void learn(cf::AssertOp check);

  /// The one that stands for all the extents that equal `extent`.
  Extent leaderOf(Extent extent) const;
  Bounds boundsOf(Extent extent) const;
  /// Per regime, within the bounds. The type is all there is to go by.
  std::array<int64_t, 3> likelySizes(Extent extent) const;

private:
  void narrow(Extent extent, Bounds bounds);

  DenseMap<Extent, Extent> leaders;
  DenseMap<Extent, Bounds> known;
};

} // namespace tw
