/// Makes MLIR's names visible in `tw`, as LLVM's are in `mlir`.
#pragma once

#include "mlir/Support/LLVM.h"

namespace tw {
using namespace mlir;
} // namespace tw
