/// Turns the scalar body of an op into expressions.
#pragma once

#include "import/GraphSymbols.h"

namespace tw {

/// Whether `body` holds nothing but scalar arithmetic, gathers and asserts.
bool isSimpleBody(Block &body);

/// How a body reaches what is defined outside it.
struct Captures {
  function_ref<Expr(Value)> scalar;
  function_ref<TensorId(Value)> tensor;
};

/// What a simple `body` yields. `loops` are the values of `linalg.index`.
SmallVector<Expr> importBody(Graph &graph, Block &body,
                             ArrayRef<Expr> arguments, ArrayRef<Index> loops,
                             Captures captures);

} // namespace tw
