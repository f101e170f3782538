/// Writes arithmetic on scalars or vectors.
#pragma once

#include "Writer.h"

namespace tw::random {

/// Float formulas are continuous and keep magnitudes moderate, so that rounding
/// cannot be mistaken for a fault.
struct Formula {
  bool isFloat() const { return element[0] != 'i'; }
  /// Of a value whose elements are `of`; by default, the formula's own.
  string type(const string &of = "") const;

  string op(const string &name, ArrayRef<string> operands) const;
  string number(int value) const;
  string cast(const string &name, const string &value, const string &from,
              const string &to) const;
  string select(const string &condition, const string &a,
                const string &b) const;

  string unary(const string &x) const;
  string binary(const string &a, const string &b) const;
  /// A small number that follows from `position`, an index.
  string fromIndex(const string &position) const;
  /// `x`, but a NaN or an infinity where it is over a threshold.
  string special(const string &x) const;

  Writer &writer;
  string element;
  /// Empty for a scalar.
  SmallVector<int64_t> lanes;
};

} // namespace tw::random
