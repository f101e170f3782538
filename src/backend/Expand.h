/// Spells out the ops that no later step lowers, or lowers well.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Replaces `tensor.gather`, `scatter` and `bitcast`, and `math.log1p`,
/// `expm1`, `clampf` and `isnormal`.
void expandOps(ModuleOp module);

} // namespace tw
