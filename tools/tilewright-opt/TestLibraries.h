/// The test passes and dialects that `mlir-opt` has, from MLIR's own libraries.
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "support/Mlir.h"

namespace tw {

/// Our own passes must be registered first.
void registerTestLibraries(DialectRegistry &registry);

} // namespace tw
