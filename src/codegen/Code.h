/// A module that launches kernels, and a module for each distinct kernel.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "support/Mlir.h"

namespace tw {

struct Code {
  ModuleOp host;
  std::vector<OwningOpRef<ModuleOp>> kernels;
};

} // namespace tw
