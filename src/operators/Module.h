/// What every front end does around its operators.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "operators/Builder.h"

namespace tw::ops {

/// A verified module with one function, whose arguments, body and type come
/// from `write`. A refusal goes to the context's diagnostics, and gives null.
OwningOpRef<ModuleOp>
buildModule(Location location,
            function_ref<LogicalResult(Builder &, func::FuncOp)> write);

/// Elements that point into `bytes` and keep their `owner`, unless they are
/// few. `number` tells a module's constants apart.
ElementsAttr borrowElements(RankedTensorType type, StringRef bytes,
                            std::shared_ptr<const void> owner, size_t number);

} // namespace tw::ops
