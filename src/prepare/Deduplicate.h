/// Merges equal ops, and drops those that nothing uses.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Use this for MLIR's CSE, which is wrong on nested structured ops.
void deduplicate(ModuleOp module);

} // namespace tw
