/// The values of small known expressions, for rewrites that depend on them.
#pragma once

#include "graph/Graph.h"
#include "support/Array.h"

namespace tw {

/// The data of a `Constant`, flat.
Array elementsOf(const Tensor &constant);

/// Of `expr` over all the loops of `stage`. `earlier` holds the stages that it
/// reads. NaN where a value is, or the expression is beyond plain arithmetic.
double largestMagnitude(const Graph &graph, ArrayRef<Stage> earlier,
                        const Stage &stage, Expr expr);

} // namespace tw
