/// How much arithmetic a program does as it is written.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/Array.h"

namespace tw {

/// Counts the structured ops of `entry` for the shapes of `arguments`. Nothing
/// where an extent or a number of trips depends on the data.
std::optional<double> countFlops(func::FuncOp entry, ArrayRef<Array> arguments);

} // namespace tw
