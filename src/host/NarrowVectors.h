/// Vectors of integers that do not fill their place in memory, such as `i1`.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// LLVM packs the bits of such a vector, where a buffer gives each element
/// whole bytes. So they are loaded and stored as wider integers.
void widenNarrowAccesses(ModuleOp module);

} // namespace tw
