/// Inlining, which lets kernels span the program's functions.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Leaves the calls of a function whose copies would be too large together.
LogicalResult inlineCalls(ModuleOp module);

} // namespace tw
