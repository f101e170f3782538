/// Operators that put elements in order. Ties keep their first order, and a NaN
/// counts as the largest number.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// The positions of the `count` first along `axis`, in order.
Tensor topPositions(Builder &b, const Tensor &x, int64_t axis,
                    const Index &count, bool largestFirst);

struct Distinct {
  /// For each distinct slice, where it first occurs and how often.
  Tensor firsts, counts;
  /// For each slice, which distinct one it is.
  Tensor inverse;
};
/// Of the slices along `axis`, ascending or else as they occur.
Distinct distinctSlices(Builder &b, const Tensor &x, int64_t axis, bool sorts);

/// Greedy non-maximum suppression. `boxes` has the axes batch, box and two
/// opposite corners, and `scores` batch, class and box. Only a score above
/// `leastScore`, if given, counts. Each row of the result is a batch, a class
/// and a box.
Tensor suppressOverlaps(Builder &b, const Tensor &boxes, const Tensor &scores,
                        Scalar mostPerClass, Scalar mostOverlap,
                        std::optional<Scalar> leastScore);

} // namespace tw::ops
