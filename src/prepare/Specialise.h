/// Fixes a function's dynamic extents.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/Mlir.h"
#include "symbolic/Index.h"

namespace tw {

/// Gives each argument of `entry` its shape, and carries the extents through
/// the module as far as they reach. Fails where they do not fit the program.
LogicalResult specialise(func::FuncOp entry,
                         ArrayRef<std::vector<int64_t>> shapes);

/// Has `entry` refuse extents outside `ranges`, so that graphs can rely on
/// them. Its type stays as it is.
void assertExtents(func::FuncOp entry, ArrayRef<std::vector<Bounds>> ranges);

} // namespace tw
