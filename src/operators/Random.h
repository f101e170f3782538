/// Random numbers that are a function of a key and a position, so that they
/// depend on neither threads nor earlier calls.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// A new `ui64` key, from an old one and any integer.
Scalar mixKey(Scalar key, Scalar salt);

/// An f32 in [0, 1).
Tensor randomUniform(Builder &b, ArrayRef<Index> shape, Scalar key);
/// An f32 with mean 0 and deviation 1.
Tensor randomNormal(Builder &b, ArrayRef<Index> shape, Scalar key);

} // namespace tw::ops
