/// Spells out the tensor ops that neither graphs nor bufferization know.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Replaces `tensor.gather`, `tensor.scatter` and `tensor.bitcast`.
void expandTensorOps(ModuleOp module);

} // namespace tw
