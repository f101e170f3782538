/// Adapts a function to the C convention: dense buffers, and results that the
/// caller has allocated.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/Mlir.h"

namespace tw {

/// The functions behind `NAME_ENTRY` and `NAME_ENTRY_shapes`. Each takes the
/// entry's arguments, then one buffer per result, and returns nothing.
struct Boundary {
  func::FuncOp call, shapes;
};

/// `entry` becomes `call`.
Boundary adaptToC(func::FuncOp entry);

/// Once tensors are buffers: adds `name`, which unpacks an array of slots and
/// calls `function`.
void addSlotWrapper(func::FuncOp function, StringRef name);

} // namespace tw
