/// Matrix products and their generalisations.
#pragma once

#include "operators/Builder.h"

namespace tw::ops {

/// One side of a product. Integers narrower than 32 bits are summed as i32.
struct Factor {
  Factor(const Tensor &values, const Tensor &zero = {})
      : values(values), zero(zero) {}

  Type sumType() const;
  /// The element, less its zero point, as the `sumType`.
  Scalar read(Builder &b, At at) const;

  /// `zero` may be absent, and broadcasts to `values`.
  Tensor values, zero;
};

/// NumPy's `matmul`: batches broadcast, and a vector is a row or a column.
Tensor matmul(Builder &b, Factor left, Factor right);

Tensor einsum(Builder &b, StringRef equation, ArrayRef<Tensor> operands);

/// Of each matrix in the last two axes.
Tensor determinant(Builder &b, const Tensor &x);

} // namespace tw::ops
