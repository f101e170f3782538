/// Broadcasting as NumPy does it, and functions of single elements.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// Dynamic extents that turn out to be 1 broadcast too.
Shape broadcastShapes(Builder &b, ArrayRef<Index> first,
                      ArrayRef<Index> second);

/// `x`, fit for `readBroadcast` over `shape`: each extent is either the one in
/// `shape` or a constant 1. Fails where `x` does not broadcast to `shape`.
Tensor stretch(Builder &b, const Tensor &x, ArrayRef<Index> shape);
Tensor broadcastTo(Builder &b, const Tensor &x, ArrayRef<Index> shape);

/// `function` of the elements of `operands`, broadcast together.
Tensor mapAll(Builder &b, ArrayRef<Tensor> operands,
              function_ref<Scalar(At)> function);
Tensor map(Builder &b, const Tensor &x, function_ref<Scalar(Scalar)> function);
Tensor map(Builder &b, const Tensor &x, const Tensor &y,
           function_ref<Scalar(Scalar, Scalar)> function);
/// Computes narrow floats in f32, and rounds once.
Tensor mapWide(Builder &b, const Tensor &x,
               function_ref<Scalar(Scalar)> function);

Tensor convert(Builder &b, const Tensor &x, Type element);
/// `y` may be absent.
Tensor add(Builder &b, const Tensor &x, const Tensor &y);

Scalar sigmoid(Scalar x);
Scalar softplus(Scalar x);
Scalar mish(Scalar x);
Scalar gelu(Scalar x, bool byTanh);
Scalar leakyRelu(Scalar x, Operand slope);

} // namespace tw::ops
