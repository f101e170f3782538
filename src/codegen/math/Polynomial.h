/// Fits polynomials while compiling, so that no table of coefficients is kept.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace tw {

using Exact = long double;
using Coefficients = SmallVector<double, 24>;

/// The shortest Chebyshev series whose dropped terms add up to less than
/// `error`, as powers of the variable, lowest first. `function` must be smooth
/// between `low` and `high`, and is not asked for either end or their middle.
Coefficients fitPolynomial(function_ref<Exact(Exact)> function, Exact low,
                           Exact high, double error);

} // namespace tw
