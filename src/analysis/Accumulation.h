/// Tells true reductions from ops whose result depends on the order of loops.
#pragma once

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "support/Mlir.h"

namespace tw {

/// Whether each output of `op` folds its elements in with one operation that
/// may be reordered, or selects among them, as an argmax does. It is false for
/// a recurrence, and where one output records another's running value.
bool accumulatesInAnyOrder(linalg::LinalgOp op);

} // namespace tw
