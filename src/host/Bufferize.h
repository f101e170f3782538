/// Gives buffers to the tensors that no graph took, and frees them.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

LogicalResult bufferize(ModuleOp module);

/// Releases each allocation after its last use. What cannot be followed is
/// released by the runtime, when the call ends.
void addDeallocations(ModuleOp module);

} // namespace tw
