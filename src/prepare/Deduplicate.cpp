#include "prepare/Deduplicate.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace tw {

void deduplicate(ModuleOp module) {
  // An attribute keeps apart the ops that CSE must not merge.
  constexpr StringLiteral markName = "tilewright.apart";
  IRRewriter rewriter(module.getContext());
  // It would give an inner op the `linalg.index` of the op around it.
  module.walk([&](linalg::IndexOp op) {
    int64_t depth = 0;
    for (Operation *outer = op; outer != module; outer = outer->getParentOp())
      ++depth;
    op->setDiscardableAttr(markName, rewriter.getIndexAttr(depth));
  });
  // Each `to_buffer` tells bufferization that a graph reads the tensor there.
  int64_t reads = 0;
  module.walk([&](bufferization::ToBufferOp op) {
    op->setDiscardableAttr(markName, rewriter.getIndexAttr(reads++));
  });
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, module);
  module.walk([&](Operation *op) {
    if (isa<linalg::IndexOp, bufferization::ToBufferOp>(op))
      op->removeDiscardableAttr(markName);
  });
}

} // namespace tw
