/// Between real numbers and the integers that stand for them.
#pragma once

#include "operators/Products.h"

namespace tw::ops {

/// An integer `q` stands for `(q - zero) * scale`. `zero` may be absent.
struct Quantisation {
  Tensor scale, zero;
  /// Parameters hold one number, or one for each position of `axis`. With a
  /// `block`, they have the data's rank, and each serves so many positions.
  int64_t axis = 1, block = 0;
};

/// Rounds to even, and saturates.
Scalar quantise(Scalar scaled, Operand zero, Type element);
Tensor quantise(Builder &b, const Tensor &x, const Quantisation &by,
                Type element);
Tensor dequantise(Builder &b, const Tensor &x, const Quantisation &by,
                  Type element);

/// Parameters that spread the range of `x`, with zero in it, over `ui8`.
Quantisation quantisationOfRange(Builder &b, const Tensor &x);

/// The f32 that integer `sums` of products stand for.
Tensor timesScales(Builder &b, const Tensor &sums, const Tensor &left,
                   const Tensor &right);
/// Quantises `x` by its own range first.
Tensor matmulDynamically(Builder &b, const Tensor &x, const Factor &weights,
                         const Tensor &scale);

/// The fields of `element`'s width in the bytes along the last axis, lowest
/// first. That axis grows to hold them all.
Tensor unpackBits(Builder &b, const Tensor &bytes, Type element);

} // namespace tw::ops
