/// Convolution and pooling, on tensors of batch, channels and any further axes.
#pragma once

#include "operators/Products.h"

namespace tw::ops {

/// How a window moves along one axis.
struct Slide {
  Index taps = 1;
  int64_t stride = 1, dilation = 1;
  Index low, high;
  /// Whether a last window that sticks out of the padding counts.
  bool roundsUp = false;

  Index span() const { return (taps - 1) * dilation + 1; }
  /// The number of windows, which has to be positive.
  Index windows(Builder &b, const Index &extent) const;
  /// Where a tap lies in the padded image.
  Scalar position(Scalar window, Scalar tap) const {
    return window * stride + tap * dilation;
  }
};

using Slides = std::vector<Slide>;

/// Splits axis `axis` of `x` into groups and what is in each.
Tensor inGroups(Builder &b, const Tensor &x, int64_t axis, int64_t groups);

/// The weights' axes are filters, channels in a group, and taps. Zero points
/// are one number, or for the weights one for each filter. `bias` may be
/// absent.
Tensor convolve(Builder &b, Factor image, Factor weights, const Tensor &bias,
                int64_t groups, const Slides &slides);

/// The weights' axes are channels, filters in a group, and taps. The padding is
/// what is cut off the result, and may be negative.
Tensor convolveTransposed(Builder &b, const Tensor &image,
                          const Tensor &weights, const Tensor &bias,
                          int64_t groups, const Slides &slides);

Tensor maxPool(Builder &b, const Tensor &x, const Slides &slides);
/// Where each of `maxima` first occurs in its window, as a row-major position
/// among the spatial axes.
Tensor positionsOfMaxima(Builder &b, const Tensor &x, const Tensor &maxima,
                         const Slides &slides);
/// In f32 for narrow floats.
Tensor sumPool(Builder &b, const Tensor &x, const Slides &slides);
Tensor averagePool(Builder &b, const Tensor &x, const Slides &slides,
                   bool countsPadding);

/// Adds up `columns`, whose axes are batch, channels with taps, and windows,
/// into an image with the spatial extents `size`.
Tensor foldColumns(Builder &b, const Tensor &columns, ArrayRef<Index> size,
                   const Slides &slides);

} // namespace tw::ops
