/// One number of the program being built, with arithmetic that folds what it
/// can and emits the rest.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"
#include "operators/Refusal.h"
#include "symbolic/Index.h"

namespace tw::ops {

class Builder;
class Operand;

/// Element types are MLIR's: `i1` is a truth value, other signless integers are
/// signed, and unsigned ones say so. The IR holds the `storedType`.
Type storedType(Type element);
std::string nameOf(Type type);
inline bool isBool(Type type) { return type.isInteger(1); }
/// What a narrow float is computed in. Other types stay.
Type widened(Type type);

/// The operands of an operation have one type, or it is refused.
struct Scalar {
  Builder *builder = nullptr;
  Type type;
  /// One of these two is set. A whole number that follows from extents and
  /// loop counters stays symbolic.
  const Index *index = nullptr;
  Value value;

  std::optional<int64_t> asInteger() const;
  std::optional<double> asReal() const;
  /// Floats are cut off towards zero, and integers wrap.
  Scalar to(Type target) const;
  Scalar wide() const { return to(widened(type)); }
  /// The same bits as another type of the same width.
  Scalar bitsAs(Type target) const;
  /// A constant of the same type.
  Scalar like(double number) const;

  friend Scalar operator+(Operand a, Operand b);
  friend Scalar operator-(Operand a, Operand b);
  friend Scalar operator*(Operand a, Operand b);
  /// These two round an integer quotient towards zero.
  friend Scalar operator/(Operand a, Operand b);
  friend Scalar operator%(Operand a, Operand b);
  friend Scalar operator&(Operand a, Operand b);
  friend Scalar operator|(Operand a, Operand b);
  friend Scalar operator^(Operand a, Operand b);
  friend Scalar operator<<(Operand a, Operand b);
  friend Scalar operator>>(Operand a, Operand b);
  friend Scalar operator<(Operand a, Operand b);
  friend Scalar operator<=(Operand a, Operand b);
  friend Scalar operator>(Operand a, Operand b);
  friend Scalar operator>=(Operand a, Operand b);
  friend Scalar equal(Operand a, Operand b);
  /// These two pass on a NaN.
  friend Scalar min(Operand a, Operand b);
  friend Scalar max(Operand a, Operand b);
  Scalar operator-() const;
  Scalar operator!() const;
};

/// A parameter that takes a scalar, or an extent or literal, which then gets
/// the type of the scalar beside it. It must not outlive the call.
class Operand {
public:
  Operand(const Scalar &scalar) : scalar(scalar) {}
  Operand(const Index &extent) : extent(&extent) {}
  Operand(double real) : real(real) {}
  template <std::integral T> Operand(T whole) : whole(int64_t(whole)) {}

  Scalar as(Builder &builder, Type type) const;

  Scalar scalar;

private:
  const Index *extent = nullptr;
  std::optional<int64_t> whole;
  double real = 0;
};

using Point = SmallVector<Scalar, 6>;
using At = ArrayRef<Scalar>;

/// Two literals give an `i64`.
Scalar select(Scalar condition, Operand yes, Operand no);
Scalar clamp(Scalar x, Operand low, Operand high);
/// As `max`, but cheaper: of two zeros it may give either.
Scalar eitherMax(Scalar a, Scalar b);
Scalar abs(Scalar x);
Scalar isNan(Scalar x);
/// The remainder that has the sign of the divisor.
Scalar floorMod(Scalar x, Operand divisor);
Scalar power(Scalar base, Operand exponent);

/// A function of the `math` dialect on a float, such as `math.acos`.
Scalar callMath(StringRef name, Scalar x);
Scalar floor(Scalar x);
Scalar ceil(Scalar x);
inline Scalar roundEven(Scalar x) { return callMath("math.roundeven", x); }
inline Scalar exp(Scalar x) { return callMath("math.exp", x); }
inline Scalar log(Scalar x) { return callMath("math.log", x); }
inline Scalar sqrt(Scalar x) { return callMath("math.sqrt", x); }
inline Scalar sin(Scalar x) { return callMath("math.sin", x); }
inline Scalar cos(Scalar x) { return callMath("math.cos", x); }
inline Scalar tanh(Scalar x) { return callMath("math.tanh", x); }

} // namespace tw::ops
