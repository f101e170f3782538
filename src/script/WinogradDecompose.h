/// Rewrites `linalg.winograd_*_transform` ops as loops over small matmuls.
#pragma once

#include "mlir/IR/PatternMatch.h"
#include "symbolic/WinogradMatrices.h"
#include <optional>
#include <string>

namespace tw {

bool isWinogradTransform(Operation *op);
/// Whether `op` is one on f32 or f64 with several points, as graphs take them.
bool isPlainTransform(Operation *op);
WinogradMatrices matricesOf(Operation *transform);

/// Why `op` cannot be decomposed, or nothing if it can.
std::optional<std::string> whyNotDecomposable(Operation *op);

/// Replaces a decomposable `op`, and returns its outermost loop.
Operation *decomposeWinogradOp(RewriterBase &rewriter, Operation *op);

/// Decomposes every Winograd transform under `root`. If one cannot be, reports
/// why and changes nothing. The scf dialect must be loaded.
LogicalResult decomposeWinogradOps(Operation *root, bool keepPlain = false);

} // namespace tw
