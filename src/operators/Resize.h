/// Resampling along axes, on a regular grid.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

enum class Interpolation { Nearest, Linear, Cubic };

struct Resizing {
  /// How the positions of the result map onto those of the source.
  enum Mapping {
    HalfPixel,
    HalfPixelSymmetric,
    HalfPixelOrFirst,
    AlignCorners,
    Asymmetric,
    HalfPixelUnshifted,
    Crop
  };
  /// `Outward` rounds down to enlarge, and up to shrink.
  enum Rounding { HalfDown, HalfUp, Down, Up, Outward };
  struct Axis {
    int64_t axis;
    Index size;
    /// In f32. The last two are the part that `Crop` takes, from 0 to 1.
    Scalar scale, start, end;
  };

  std::vector<Axis> axes;
  Interpolation interpolation = Interpolation::Nearest;
  Mapping mapping = HalfPixel;
  Rounding rounding = HalfDown;
  double cubicSlope = -0.75;
  bool antialiases = false, excludesOutside = false;
  /// What `Crop` gives outside the source.
  double outside = 0;
};

Tensor resize(Builder &b, const Tensor &x, const Resizing &how);

/// The weight of a sample at `distance`, in Keys' cubic convolution.
Scalar cubicWeight(Scalar distance, double slope);
/// A whole float as an `i64`. NaN and huge values become far-off positions.
Scalar positionOfWhole(Scalar whole);

} // namespace tw::ops
