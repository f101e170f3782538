/// Attention, on tensors with the axes batch, head, position and feature.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// From and to the axes batch, position, and the features of all heads.
Tensor splitHeads(Builder &b, const Tensor &x, int64_t heads);
Tensor mergeHeads(Builder &b, const Tensor &x);

struct Attending {
  /// Absent means one over the root of the number of features.
  std::optional<double> scale;
  /// Unless 0, scores are squeezed into this range by a `tanh`.
  double cap = 0;
  /// Added to the scores, to which it broadcasts. It may be absent.
  Tensor bias;
  /// Whether a query that `bias` bars from every key gives 0 rather than NaN.
  bool zeroesBarred = false;
};

/// All but `output` are steps on the way, in f32 for narrow floats.
struct Attended {
  Tensor output, scores, capped, biased, weights;
};

/// Consecutive query heads share a head of keys and values where those are
/// fewer.
Attended attend(Builder &b, const Tensor &queries, const Tensor &keys,
                const Tensor &values, const Attending &how);

/// Turns pairs among the first features by the angles whose `cosines` and
/// `sines` broadcast to batch, position and pair. A pair's features are
/// neighbours, or else half of the turned ones apart.
Tensor rotatePairs(Builder &b, const Tensor &x, const Tensor &cosines,
                   const Tensor &sines, bool areNeighbours);

} // namespace tw::ops
