/// Small things that several stages of the compiler do to IR.
#pragma once

#include "mlir/IR/Builders.h"
#include "support/Mlir.h"

namespace tw {

/// Whether `test` holds for `root` or any op inside it.
bool anyOp(Operation *root, function_ref<bool(Operation *)> test);

template <typename... Ops> bool holds(Operation *root) {
  return anyOp(root, [](Operation *op) { return isa<Ops...>(op); });
}

/// A new dense buffer with the contents of `buffer`.
Value denseCopy(OpBuilder &builder, Location loc, Value buffer);

} // namespace tw
