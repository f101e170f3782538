/// Operators whose positions are data. A negative index counts from the end,
/// and one that is out of range is an error.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// `index` as a position below `extent`. Only if it `wraps` may it be negative.
Scalar checkedPosition(Scalar index, const Index &extent, bool wraps = true);
/// The same for a whole tensor.
Tensor checkedPositions(Builder &b, const Tensor &indices, const Index &extent,
                        bool wraps = true);

/// Whole slices of `x` along `axis`.
Tensor gather(Builder &b, const Tensor &x, const Tensor &indices, int64_t axis);
/// One element for each index, which replaces its coordinate on `axis`.
Tensor gatherElements(Builder &b, const Tensor &x, const Tensor &indices,
                      int64_t axis);
/// The last axis of `indices` holds coordinates, after `batchAxes` shared ones.
Tensor gatherPoints(Builder &b, const Tensor &x, const Tensor &indices,
                    int64_t batchAxes);

/// Makes the new element from the old one and the update. Null replaces it.
using Merge = function_ref<Scalar(Scalar, Scalar)>;

/// Updates are applied in order.
Tensor scatterElements(Builder &b, const Tensor &x, const Tensor &indices,
                       const Tensor &updates, int64_t axis, Merge merge);
Tensor scatterPoints(Builder &b, const Tensor &x, const Tensor &indices,
                     const Tensor &updates, Merge merge);

/// The row-major positions of the elements that are not zero.
Tensor nonZeroPositions(Builder &b, const Tensor &x);

/// Runs `step` at each point of `box` in row-major order.
Tensors forEachPoint(Builder &b, ArrayRef<Index> box, Builder::Carried initial,
                     function_ref<Tensors(At, Builder::Carried)> step);

} // namespace tw::ops
