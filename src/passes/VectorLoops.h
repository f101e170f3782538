/// Rewrites a structured op as loops over register tiles, in `scf` and
/// `vector`.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "target/Target.h"

namespace tw {

/// Each element is summed in the op's own order. An op stays as it is unless it
/// is on tensors, has one result and a body of speculatable arithmetic, and can
/// read its operands along that result's rows.
void vectorise(RewriterBase &rewriter, linalg::LinalgOp op,
               const Target &target);

} // namespace tw
