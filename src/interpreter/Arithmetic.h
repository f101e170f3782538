/// The meaning of the elementwise ops on one element.
#pragma once

#include "interpreter/Format.h"
#include "interpreter/Interpreter.h"

namespace tw::interpreter {

/// Computes one result of one op. Unused operands are `Scalar()`.
struct ScalarOp {
  /// Nothing where `result` is not of an elementwise op. A result that the op
  /// leaves undefined gets the origin `poison`.
  static std::optional<ScalarOp>
  of(OpResult result, const InterpretOptions &options, uint32_t poison);

  Scalar operator()(const Scalar &a, const Scalar &b, const Scalar &c) const {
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
  Scalar (*general)(const ScalarOp &, const Scalar &, const Scalar &,
                    const Scalar &) = nullptr;
  /// Of the first operand and the result; `rounding` is f64 when computing
  /// wide.
  Format in, out, rounding;
  /// A comparison's predicate, a rounding mode, or the number of the result.
  unsigned variant = 0;
  bool selects = false;
  int lean = 0;
  uint32_t poison = 0;
};

bool isElementwise(StringRef name);

/// The binary op named `name`, such as `arith.addf`, on `type`.
ScalarOp binaryOp(StringRef name, Type type, Precision precision);

} // namespace tw::interpreter
