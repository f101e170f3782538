/// Rewrites Winograd's transforms as products with their matrices.
#pragma once

#include "mlir/IR/PatternMatch.h"
#include "support/Mlir.h"

namespace tw {

/// Replaces a transform by one `linalg.generic` per axis, each over all the
/// channels at once. The matrices are the accurate ones and not Linalg's, so a
/// convolution's three transforms must all be replaced.
void expandWinogradOp(RewriterBase &rewriter, Operation *op);

} // namespace tw
