/// Vector accesses of any rank, as accesses of one row each.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Upstream's lowering puts a transfer's mask on the wrong dimensions when the
/// map is not a minor identity, and gathers from a view as if it were dense.
void lowerTransfers(ModuleOp module);

} // namespace tw
