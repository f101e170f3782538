/// A module that launches kernels, and a module for each distinct kernel.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "support/Mlir.h"

namespace tw {

/// On a kernel's module: its instructions are best left in the order given.
constexpr StringLiteral keepsOrderAttribute = "tw.keeps_order";

struct Code {
  ModuleOp host;
  std::vector<OwningOpRef<ModuleOp>> kernels;
};

} // namespace tw
