/// Finds reads of uninitialised values that are plain from the IR.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/Mlir.h"

namespace tw {

/// Warns where `entry`, or a function that it calls, computes with a
/// `tensor.empty` or a buffer that nothing has written, or `entry` returns one.
/// The interpreter finds the cases that depend on data or on single elements.
void warnOfUninitialised(func::FuncOp entry);

} // namespace tw
