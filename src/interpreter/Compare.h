/// How far an answer is from its reference.
#pragma once

#include "interpreter/Interpreter.h"

namespace tw {

struct Difference {
  /// The largest difference over the reference's largest finite magnitude.
  /// Infinite where shapes, integers, infinities or NaNs disagree.
  double error = 0;
  /// The element with that difference, or -1.
  int64_t worst = -1;
  /// How many elements are further off than the tolerance.
  int64_t beyond = 0;
};

/// Skips the elements that have no value in `wanted`.
Difference compare(const Array &found, const Reference &wanted,
                   double tolerance);

/// Whether each element of `found` agrees with `wanted`, or with one of the
/// references in which the program's close calls go one way or the other.
bool followsCloseCalls(const Array &found, const Reference &wanted,
                       ArrayRef<const Reference *> leaning, double tolerance);

/// The error that rounding may explain, going by the narrowest float type that
/// `function` computes in.
double defaultTolerance(func::FuncOp function);
/// The same for what one output depends on, where that can be told.
double defaultTolerance(func::FuncOp function, size_t output);

} // namespace tw
