/// The passes that stand in for test passes of upstream, past and present.
#pragma once

#include "mlir/Pass/Pass.h"
#include "support/Mlir.h"

namespace tw {

/// Fuses the producers of ops on buffers that carry a marker attribute.
std::unique_ptr<Pass> createMarkedFusionPass();

/// Rewrites convolutions with Winograd's algorithm, or decomposes the ops that
/// this leaves.
std::unique_ptr<Pass> createWinogradPass();

} // namespace tw
