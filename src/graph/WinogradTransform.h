/// One of Winograd's transforms of a window, as expressions.
#pragma once

#include "graph/Expr.h"
#include "symbolic/WinogradMatrices.h"

namespace tw {

using Matrix = std::vector<std::vector<Rational>>;

/// `vertical * input * transpose(horizontal)`, handed to `use` as each row is
/// finished. Code is emitted in this order, which keeps few values alive.
void transformWindow(ExprPool &pool, const Matrix &vertical,
                     const Matrix &horizontal,
                     function_ref<Expr(int, int)> input,
                     function_ref<void(int, int, Expr)> use);

} // namespace tw
