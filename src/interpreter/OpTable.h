/// Where each family of elementwise ops states what its ops compute.
#pragma once

#include "interpreter/Arithmetic.h"

namespace tw::interpreter {

/// Finds one op's entry. An entry names only the operands that it uses.
struct OpTable {
  using Op = const ScalarOp &;
  using In = const Scalar &;

  template <typename... Kinds, typename Function> void real(Function) {
    if (((name != Kinds::getOperationName()) && ...))
      return;
    found.real = [](double a, double b, double c) -> double {
      if constexpr (std::is_invocable_v<Function, double>)
        return Function()(a);
      else if constexpr (std::is_invocable_v<Function, double, double>)
        return Function()(a, b);
      else
        return Function()(a, b, c);
    };
  }
  template <typename... Kinds, typename Function> void general(Function) {
    if (((name != Kinds::getOperationName()) && ...))
      return;
    found.general = [](Op op, In a, In b, In c) -> Scalar {
      if constexpr (std::is_invocable_v<Function, Op, In>)
        return Function()(op, a);
      else if constexpr (std::is_invocable_v<Function, Op, In, In>)
        return Function()(op, a, b);
      else
        return Function()(op, a, b, c);
    };
  }

  StringRef name;
  ScalarOp found;
};

void addIntegerOps(OpTable &table);
void addComplexOps(OpTable &table);

} // namespace tw::interpreter
