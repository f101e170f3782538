/// The meaning of the arith and math ops on one element.
#pragma once

#include "interpreter/Interpreter.h"
#include "interpreter/Values.h"

namespace tw::interpreter {

/// An integer or float type.
struct Format {
  /// Faults for any other type, and past 64 bits.
  static Format of(Type type);

  double round(double value) const {
    if (width == 64)
      return value;
    return width == 32 ? double(float(value)) : roundNarrow(value);
  }
  Scalar wrap(uint64_t value) const {
    return {llvm::SignExtend64(value, width)};
  }
  uint64_t asUnsigned(Scalar value) const {
    return value.bits & llvm::maskTrailingOnes<uint64_t>(width);
  }
  Scalar fromBits(uint64_t bits) const;
  uint64_t toBits(Scalar value) const;

  unsigned width = 64;
  /// Null for integers.
  const llvm::fltSemantics *semantics = nullptr;

private:
  double roundNarrow(double value) const;
};

/// Computes one result of one op. Unused operands are `Scalar()`.
struct ScalarOp {
  /// Nothing where `result` is not of an elementwise op. A result that the op
  /// leaves undefined gets the origin `poison`.
  static std::optional<ScalarOp> of(OpResult result, Precision precision,
                                    uint32_t poison);

  Scalar operator()(Scalar a, Scalar b, Scalar c) const {
    if (a.origin | b.origin | c.origin) [[unlikely]] {
      // What a select does not choose does not matter.
      if (!selects || a.origin)
        return {0, a.origin ? a.origin : b.origin ? b.origin : c.origin};
    }
    if (real)
      return Scalar::ofReal(rounding.round(real(a.real(), b.real(), c.real())));
    return general(*this, a, b, c);
  }

  /// One of these two is set.
  double (*real)(double, double, double) = nullptr;
  Scalar (*general)(const ScalarOp &, Scalar, Scalar, Scalar) = nullptr;
  /// Of the first operand and the result; `rounding` is f64 when computing
  /// wide.
  Format in, out, rounding;
  /// A comparison's predicate, or the number of the result.
  unsigned variant = 0;
  bool selects = false;
  uint32_t poison = 0;
};

/// The binary op named `name`, such as `arith.addf`, on `type`.
ScalarOp binaryOp(StringRef name, Type type, Precision precision);

} // namespace tw::interpreter
