/// Calls from generated code into `runtime/`.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Declares `name` in `module` by its use, and calls it. `result` may be null.
Value callRuntime(OpBuilder &builder, Location loc, ModuleOp module,
                  StringRef name, Type result, ValueRange arguments);

/// Ends the running call with `message`.
void emitFailure(OpBuilder &builder, Location loc, ModuleOp module,
                 StringRef message);

} // namespace tw
