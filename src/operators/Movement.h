/// Operators that only rearrange elements.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// Elements `offsets + i * strides` for each `i` below `sizes`.
struct Box {
  /// The whole of `x`.
  explicit Box(const Tensor &x)
      : offsets(x.rank(), 0), sizes(x.shape), strides(x.rank(), 1) {}
  Shape offsets, sizes, strides;
};

/// The caller keeps `box` inside `x`. Only constant strides may be negative.
Tensor slice(Builder &b, const Tensor &x, const Box &box);
Tensor slice(Builder &b, const Tensor &x, int64_t axis, const Index &first,
             const Index &count);
/// The part of `x` at one position of `axis`, without that axis.
Tensor pick(Builder &b, const Tensor &x, int64_t axis, const Index &position);
/// The reverse of `pick`.
Tensor place(Builder &b, const Tensor &x, int64_t axis, const Index &position,
             const Tensor &part);
/// Narrows `box` along `axis` as Python's `start:stop:step` does.
void narrowLikePython(Builder &b, Box &box, int64_t axis, const Index &start,
                      const Index &stop, const Index &step);
Tensors splitInto(Builder &b, const Tensor &x, int64_t axis,
                  ArrayRef<Index> sizes);
Tensors splitEvenly(Builder &b, const Tensor &x, int64_t axis, int64_t parts);

Tensor reshape(Builder &b, const Tensor &x, ArrayRef<Index> shape);
/// The extent that `others` lack to hold all elements of `x`.
Index missingExtent(Builder &b, const Tensor &x, ArrayRef<Index> others);
Tensor flatten(Builder &b, const Tensor &x);
Tensor unsqueeze(Builder &b, const Tensor &x, int64_t axis);
/// A vector, shaped to broadcast along `axis` of a tensor of rank `rank`.
Tensor alongAxis(Builder &b, const Tensor &vector, int64_t axis, int64_t rank);

/// Axis `i` of the result is axis `order[i]` of `x`.
Tensor transpose(Builder &b, const Tensor &x, ArrayRef<int64_t> order);
Tensor moveAxis(Builder &b, const Tensor &x, int64_t from, int64_t to);
Tensor flip(Builder &b, const Tensor &x, ArrayRef<int64_t> axes);
Tensor concat(Builder &b, ArrayRef<Tensor> parts, int64_t axis);
Tensor stack(Builder &b, ArrayRef<Tensor> parts, int64_t axis);
Tensor tile(Builder &b, const Tensor &x, ArrayRef<Index> repeats);

enum class Border { Constant, Edge, Reflect, Wrap };

/// Negative amounts remove elements.
Tensor pad(Builder &b, const Tensor &x, ArrayRef<Index> low,
           ArrayRef<Index> high, Scalar value,
           Border border = Border::Constant);
/// Pads or cuts the end of `axis`, so that it has `extent`.
Tensor padTo(Builder &b, const Tensor &x, int64_t axis, const Index &extent,
             Scalar value);

} // namespace tw::ops
