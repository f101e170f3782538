/// TOSA, by upstream's lowering.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Rewrites TOSA's ops as Linalg's and others that are accepted. A module
/// without any stays as it is.
LogicalResult lowerTosa(ModuleOp module);

} // namespace tw
