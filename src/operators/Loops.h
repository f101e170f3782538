/// Loops that keep something from every trip.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// In both loops, `step` returns what is carried and then any further tensors.
/// Those come back stacked along a new first axis, so their extents must be the
/// same on every trip.
Tensors repeatAndStack(Builder &b, const Index &trips, Builder::Carried initial,
                       function_ref<Tensors(Scalar, Builder::Carried)> step);

/// Stops after `most` trips, or once the first carried value, a bool, is false.
Tensors
repeatAndStackWhile(Builder &b, Scalar most, Builder::Carried initial,
                    function_ref<Tensors(Scalar, Builder::Carried)> step);

} // namespace tw::ops
