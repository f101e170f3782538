/// The MLIR context that reading and compiling need.
#pragma once

#include "mlir/IR/MLIRContext.h"
#include "support/Mlir.h"
#include <memory>

namespace tw {

/// Every dialect and extension, our transform ops and the translations to LLVM
/// IR, with threading off.
std::unique_ptr<MLIRContext> makeContext();

} // namespace tw
