/// The functions of libm as formulas on whole vectors: within a few units in
/// the last place, with libm's answers for NaN, infinities and zeros. No lane's
/// result depends on another lane.
#pragma once

#include "codegen/math/Real.h"

namespace tw::formula {

Real exp(Real x);
/// Cheaper, for an `x` that is never above zero.
Real expOfNonPositive(Real x);
/// Rounds only once, so a result that a float can hold is exact.
Real expOfPair(Pair x);
Real exp2(Real x);
Real expm1(Real x);
Real sinh(Real x);
Real cosh(Real x);
Real tanh(Real x);
Real erf(Real x);
Real erfc(Real x);

Real log(Real x);
Real log2(Real x);
Real log10(Real x);
Real log1p(Real x);
Real asinh(Real x);
Real acosh(Real x);
Real atanh(Real x);
Real cbrt(Real x);
Real pow(Real x, Real y);
/// `y` is a signed integer of any width.
Real powOfInteger(Real x, Value y);

Real sin(Real x);
Real cos(Real x);
Real tan(Real x);
Real asin(Real x);
Real acos(Real x);
Real atan(Real x);
Real atan2(Real y, Real x);
/// Exact, and only for CPUs with FMA.
Real fmod(Real x, Real y);

/// ln(2) in two parts. The first is short, so that its multiples are exact.
inline std::pair<double, double> partsOfLn2(const FloatFormat &format) {
  return format.isDouble ? std::pair(0x1.62e42feep-1, 0x1.a39ef35793c76p-33)
                         : std::pair(0x1.62e4p-1, 0x1.7f7d1cf79abcap-20);
}

/// 2^r for |r| <= 1/2, within `error`, and exactly 1 at 0.
Real exp2NearZero(Real r, double error);

} // namespace tw::formula
