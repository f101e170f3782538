/// Lets loops and callees see that the weights they are handed are constant.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// A loop that only carries weights along reads them from outside instead. A
/// function that is called with weights gets a copy that computes them itself,
/// as far as the limit on inlining allows.
void forwardConstantOperands(ModuleOp module);

} // namespace tw
