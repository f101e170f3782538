#include "backend/Deduplicate.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace tw {

void deduplicate(ModuleOp module) {
  // CSE takes `linalg.index` to mean the same everywhere, and would give an
  // inner op the index of the op around it. An attribute keeps them apart.
  constexpr StringLiteral depthName = "tilewright.depth";
  IRRewriter rewriter(module.getContext());
  module.walk([&](linalg::IndexOp op) {
    int64_t depth = 0;
    for (Operation *outer = op; outer != module; outer = outer->getParentOp())
      ++depth;
    op->setDiscardableAttr(depthName, rewriter.getIndexAttr(depth));
  });
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, module);
  module.walk(
      [&](linalg::IndexOp op) { op->removeDiscardableAttr(depthName); });
}

} // namespace tw
