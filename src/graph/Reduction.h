/// Recognises reductions, contractions and windows by their dataflow.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// A stage whose one accumulator is `running = combine(running, term)`, with a
/// `combine` that may be reordered.
struct Reduction {
  Expr running, combine, term;
  TypedAttr identity;
  bool isFloatSum() const;
};
std::optional<Reduction> matchReduction(const Stage &stage);
/// The same form, which a scan may have too.
std::optional<Reduction> matchCombination(const Stage &stage);

/// A reduction that sums `factors[0] * factors[1]`.
struct Contraction {
  std::array<Expr, 2> factors;
  /// Per factor, the parallel loops that the other does not vary with.
  std::array<SmallVector<unsigned>, 2> ownLoops;
};
std::optional<Contraction> matchContraction(const Stage &stage);

/// Of a contraction with a factor or a term `x * scale`, where the scale serves
/// a group of terms: it varies with the sum, but not with its last loop.
/// Otherwise null.
Expr groupScaleOf(const Stage &stage);

/// The `Dot` of a contraction that multiplies words, or null.
Expr dotOf(const Stage &stage);

/// Whether `index` mixes a parallel loop with one of the reduction, so that
/// elements are read repeatedly.
bool slides(const Stage &stage, const Index &index);
/// The load in `expr` that has such an index.
Expr slidingLoad(const Stage &stage, Expr expr);

} // namespace tw
