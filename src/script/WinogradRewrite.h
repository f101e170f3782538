/// Rewrites a convolution as `linalg.winograd_*_transform` ops around a batched
/// matmul.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "support/Mlir.h"
#include <optional>
#include <string>

namespace tw {

/// Why `variant` cannot compute `op`, or nothing if it can.
std::optional<std::string> whyNoWinograd(Operation *op,
                                         linalg::WinogradConv2DFmr variant);

/// Replaces a convolution that the variant can compute, and returns the op that
/// gives its result.
Operation *rewriteWithWinograd(RewriterBase &rewriter, Operation *op,
                               linalg::WinogradConv2DFmr variant);

} // namespace tw
