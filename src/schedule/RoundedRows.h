/// Multiplies rounded weights in integers, by rounding the rows as well.
#pragma once

#include "graph/Graph.h"
#include "target/Target.h"

namespace tw {

/// A product's factors, where the last loop of the sum is a group of weights.
struct RoundedFactors {
  Expr rows;
  /// Bytes that hold `bits` each, and their group's scale.
  Expr levels, scale;
  int bits;
};

/// Makes `stage` multiply words. False, with nothing changed, where the CPU or
/// the group's size does not allow it.
bool roundRows(Graph &graph, Stage &stage, RoundedFactors factors,
               const Target &target, std::vector<Stage> &before);

} // namespace tw
