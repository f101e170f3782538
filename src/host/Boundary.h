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

/// `entry` becomes `call`. Where the results' extents depend on computed data,
/// `shapes` repeats that work, unless they may be handed over late, as a
/// `TwLateResult`.
Boundary adaptToC(func::FuncOp entry, bool allowsLateResults);

/// Once tensors are buffers: adds `name`, which unpacks an array of slots and
/// calls `function`.
void addSlotWrapper(func::FuncOp function, StringRef name);

} // namespace tw
