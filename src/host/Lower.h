/// Brings code down to the LLVM dialect.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// For the code around the kernels, which may hold any accepted op on buffers.
/// Refuses by name what has no lowering.
LogicalResult lowerHost(ModuleOp module);

/// For a module that `emitKernel` made.
LogicalResult lowerKernel(ModuleOp module);

} // namespace tw
