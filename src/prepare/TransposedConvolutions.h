/// Transposed convolutions without their zeros.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"

namespace tw {

/// Exporters spell these as a convolution of an image that is spread out with
/// zeros. Outputs that are a stride apart meet the image's elements with the
/// same taps, so each such phase becomes a dense convolution of its own.
void splitTransposedConvolutions(ModuleOp module);

} // namespace tw
