/// The values of known expressions, for choices that depend on them.
#pragma once

#include "graph/Graph.h"
#include "support/Array.h"

namespace tw {

/// The data of a `Constant`, flat.
Array elementsOf(const Tensor &constant);

/// For the expressions of `stage`. `earlier` holds the stages that it reads.
struct KnownValues {
  Graph &graph;
  ArrayRef<Stage> earlier;
  const Stage &stage;

  using Visitor = function_ref<bool(ArrayRef<int64_t> loops, ArrayRef<double>)>;
  /// Shows `visit` the values along one loop, at each point of the others that
  /// `expr` uses, in order. False once `visit` is, or where `expr` is not known
  /// or is beyond plain arithmetic.
  bool forEachRun(Expr expr, unsigned along, Visitor visit) const;

  /// NaN where a value is, or they cannot be worked out.
  double largestMagnitude(Expr expr) const;
  /// Of an integer, taken as signed: by its types, and by small constants.
  Bounds rangeOf(Expr expr) const;
  /// Of the known integer `expr`, the largest sum of magnitudes over the loops
  /// of the reduction. Infinity where that cannot be worked out.
  double largestSumOfMagnitudes(Expr expr) const;
};

} // namespace tw
