/// Checks once what the compiler accepts, and brings a program to one form.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Leaves in the entry's module only what the entry reaches, with calls inlined
/// where they can be. Refuses by name what cannot be compiled. Returns the
/// function to compile, which nothing calls.
FailureOr<func::FuncOp> prepareProgram(func::FuncOp entry);

} // namespace tw
