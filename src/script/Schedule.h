/// Runs a program's transform scripts on Tilewright's engine.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "script/Takeover.h"

namespace tw {

/// Adds the transform dialect with upstream's extensions, and puts our engine
/// behind the ops that tile, fuse and apply Winograd's algorithm.
void registerTransforms(DialectRegistry &registry,
                        Wording wording = Wording::Own);

/// Also the modules that hold nothing else.
void eraseScripts(ModuleOp root);

/// Applies the `__transform_main` sequences inside `payload`, then the one in
/// `external`, which may be null. Erases the scripts from `payload` afterwards.
LogicalResult applySchedules(ModuleOp payload, ModuleOp external);

} // namespace tw
