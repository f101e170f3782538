/// Discrete Fourier transforms, as products.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// `imaginary` is absent where it is zero.
struct Signal {
  Tensor real, imaginary;
};

/// The first `bins` frequencies of the last axis. Nothing is scaled.
Signal fourierTransform(Builder &b, const Signal &x, const Index &bins,
                        bool isInverse);

/// The whole spectrum, of `length`, of the real signal whose lower half is `x`.
Signal mirrorSpectrum(Builder &b, const Signal &x, const Index &length);

} // namespace tw::ops
