/// Checks, in the code outside kernels, what would otherwise end the host.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Asserts that allocations have a sane size, that reshapes keep their number
/// of elements, and that integer divisions do not trap.
void addGuards(ModuleOp module);

} // namespace tw
