/// Emitted floats with the operators of C++, so that a formula reads as one.
/// Each step rounds as written: nothing is fused unless it asks to be.
#pragma once

#include "codegen/math/Polynomial.h"
#include "mlir/IR/Value.h"
#include <cmath>

namespace tw {

class Emitter;

/// f32 or f64, as a scalar or a vector.
struct FloatFormat {
  FloatFormat(Emitter &emitter, Type type, bool hasFma);
  /// As many lanes of f64.
  FloatFormat widened() const;

  Emitter &emitter;
  Type type, integers;
  bool hasFma, isDouble;
  int fractionBits, bias;
  /// The largest relative error of one rounding.
  double rounding;
};

/// A float in each lane. A plain number takes the format of what it meets.
struct Real {
  Real(double number) : number(number) {}
  Real(const FloatFormat &format, Value value)
      : format(&format), value(value) {}

  const FloatFormat *format = nullptr;
  Value value;
  double number = 0;
};

/// A truth in each lane.
struct Mask {
  const FloatFormat *format;
  Value value;
};

/// An integer in each lane, as wide as the format's floats.
struct Bits {
  const FloatFormat *format;
  Value value;
};

Real operator+(Real a, Real b);
Real operator-(Real a, Real b);
Real operator*(Real a, Real b);
Real operator/(Real a, Real b);
Real operator-(Real x);
Real abs(Real x);
Real sqrt(Real x);
Real floor(Real x);
Real withSignOf(Real size, Real sign);
/// `a * b + c`, fused where the CPU can.
Real multiplyAdd(Real a, Real b, Real c);
Real polynomial(Real x, ArrayRef<double> coefficients);
/// From or to the other format, or from a signed integer of any width.
Real convert(Value value, const FloatFormat &format);

/// All are false for NaN.
Mask operator<(Real a, Real b);
Mask operator>(Real a, Real b);
Mask operator>=(Real a, Real b);
Mask operator==(Real a, Real b);
Mask operator&(Mask a, Mask b);
Mask operator|(Mask a, Mask b);
Mask operator!(Mask mask);
Real select(Mask mask, Real yes, Real no);

/// NaN passes these.
Real atMost(Real x, double high);
Real atLeast(Real x, double low);

Bits bitsOf(Real x);
Bits bitsOf(double x, const FloatFormat &format);
Real fromBits(Bits bits);
Bits operator+(Bits a, Bits b);
Bits operator-(Bits a, Bits b);
Bits operator&(Bits a, Bits b);
Bits operator^(Bits a, Bits b);
Bits operator<<(Bits bits, int count);
/// Shifts in zeros.
Bits operator>>(Bits bits, int count);
/// The lanes in which bit `number` is set.
Mask hasBit(Bits bits, int number);
Mask hasSign(Real x);
/// `x`, negated in the lanes where the top bit of `bits` is set.
Real flipSign(Real x, Bits bits);
/// The bits as a number, for those under 2^fractionBits.
Real numberFrom(Bits bits);

/// A whole number, and that plus an offset in the low bits of an integer.
struct Whole {
  Real value;
  Bits bits;
};
/// Rounds `x * factor`, which must be far below 2^fractionBits.
Whole nearestWhole(Real x, double factor, int offset = 0);

/// A sum of two floats, with about twice the digits of one.
struct Pair {
  Real high, low;
};
Pair exactProduct(Real a, Real b);
/// Exact where `large` is zero or at least as large as `small`.
Pair exactSum(Real large, Real small);
Pair operator*(Pair a, Pair b);
/// `a * b + c` where the two nearly cancel: accurate on every CPU.
Real cancellingMultiplyAdd(Real a, Real b, Real c);

/// `usual`, but libm's answer for the op `name` in the lanes of `isRare`.
Real orFromLibm(Real usual, Mask isRare, StringRef name,
                ArrayRef<Real> operands);

} // namespace tw
