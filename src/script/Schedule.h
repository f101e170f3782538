/// Runs a program's transform scripts on Tilewright's engine.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Adds the transform dialect with upstream's extensions, and puts our engine
/// behind the ops that tile, fuse and apply Winograd's algorithm.
void registerTransforms(DialectRegistry &registry);

/// Applies the `__transform_main` sequences inside `payload`, then the one in
/// `external`, which may be null. Erases the scripts from `payload` afterwards.
LogicalResult applySchedules(ModuleOp payload, ModuleOp external);

} // namespace tw
