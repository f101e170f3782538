/// Which programs the compiler takes.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Whether any op of this name can be compiled.
bool isSupported(OperationName name);

/// Refuses the first op that cannot be compiled, with the reason.
LogicalResult checkSupported(ModuleOp module);

} // namespace tw
