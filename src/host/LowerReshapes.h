/// Spells out the sizes and strides of reshaped buffers.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// MLIR's own expansion crashes on a group with several dynamic extents, and
/// on one of unit extents alone.
void lowerReshapes(ModuleOp module);

} // namespace tw
