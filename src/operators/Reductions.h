/// Sums, extrema and what is built on them.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

enum class Reduction { Sum, Product, Max, Min };

Scalar combine(Reduction kind, Scalar a, Scalar b);

/// Keeps the reduced axes, with extent 1. Narrow floats are summed and returned
/// in f32, as are the results below that say "wide".
Tensor reduceAxes(Builder &b, const Tensor &x, ArrayRef<int64_t> axes,
                  Reduction kind);
Tensor dropAxes(Builder &b, const Tensor &x, ArrayRef<int64_t> axes);
/// The axes of `x` from `first` on.
SmallVector<int64_t> axesFrom(const Tensor &x, int64_t first);

/// Wide, with the axes kept.
Tensor mean(Builder &b, const Tensor &x, ArrayRef<int64_t> axes);
Tensor logSumExp(Builder &b, const Tensor &x, ArrayRef<int64_t> axes);

/// The position of the extremum, with the axis kept. A NaN beats any number.
Tensor argExtremum(Builder &b, const Tensor &x, int64_t axis, bool isMaximum,
                   bool takesLast);

Tensor softmax(Builder &b, const Tensor &x, int64_t axis);
Tensor logSoftmax(Builder &b, const Tensor &x, int64_t axis);

/// All wide, and the statistics keep their axes.
struct Normalised {
  Tensor values, mean, variance, inverseDeviation;
};
/// Without `centres`, the mean is taken to be zero.
Normalised normalise(Builder &b, const Tensor &x, ArrayRef<int64_t> axes,
                     double epsilon, bool centres = true);
/// `x * scale + shift` as `element`s. The two broadcast, and may be absent.
Tensor scaleAndShift(Builder &b, const Tensor &x, const Tensor &scale,
                     const Tensor &shift, Type element);

/// The running results of `step` along `axis`, from `start`, which is wide.
Tensor scan(Builder &b, const Tensor &x, int64_t axis, Scalar start,
            function_ref<Scalar(Scalar, Scalar)> step, bool isExclusive = false,
            bool isReversed = false);

} // namespace tw::ops
