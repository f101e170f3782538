/// Reading images at positions that are data. Images have a batch axis, a
/// channel axis and any further ones.
#pragma once

#include "operators/Resize.h"
#include "operators/Windows.h"

namespace tw::ops {

enum class Outside { Zeros, Border, Reflection };

/// The last axis of `grid` holds coordinates from -1 to 1, innermost first.
Tensor sampleGrid(Builder &b, const Tensor &image, const Tensor &grid,
                  Interpolation interpolation, Outside outside,
                  bool alignsCorners);
/// The grid that the matrices `theta` make of an image with these extents.
Tensor affineGrid(Builder &b, const Tensor &theta, ArrayRef<Index> size,
                  bool alignsCorners);

/// A convolution whose taps are moved by `offsets`, and weighed by `mask`,
/// which like `bias` may be absent.
Tensor convolveDeformed(Builder &b, const Tensor &image, const Tensor &weights,
                        const Tensor &offsets, const Tensor &bias,
                        const Tensor &mask, int64_t groups,
                        int64_t offsetGroups, const Slides &slides);

struct RegionPooling {
  int64_t rows = 1, columns = 1;
  double scale = 1;
  /// Along each side of a bin. 0 takes about one for each pixel.
  int64_t samples = 0;
  bool takesMaximum = false, isHalfPixel = true;
};

/// Each row of `regions` is left, top, right and bottom in its image of
/// `batches`.
Tensor alignRegions(Builder &b, const Tensor &image, const Tensor &regions,
                    const Tensor &batches, const RegionPooling &how);
/// The maxima of whole pixels.
Tensor poolRegions(Builder &b, const Tensor &image, const Tensor &regions,
                   const Tensor &batches, const RegionPooling &how);

} // namespace tw::ops
