#include "prepare/Inline.h"
#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "support/Limits.h"
#include "llvm/ADT/SCCIterator.h"

namespace tw {
namespace {

/// A few lines that each call the next one twice stand for millions of ops.
void keepLargeCallees(ModuleOp module) {
  DenseMap<StringAttr, int64_t> calls, inlinedSize;
  module.walk(
      [&](func::CallOp call) { ++calls[call.getCalleeAttr().getAttr()]; });
  const CallGraph graph(module);
  for (auto group = llvm::scc_begin(&graph); !group.isAtEnd(); ++group)
    for (const CallGraphNode *node : *group) {
      if (node->isExternal())
        continue;
      auto function =
          dyn_cast<func::FuncOp>(node->getCallableRegion()->getParentOp());
      if (!function)
        continue;
      int64_t size = 0;
      function.walk([&](Operation *op) {
        auto call = dyn_cast<func::CallOp>(op);
        if (call)
          size += inlinedSize.lookup_or(call.getCalleeAttr().getAttr(), 1);
        else if (!isa<linalg::LinalgOp>(op->getParentOp()))
          ++size;
      });
      StringAttr name = function.getSymNameAttr();
      if ((calls.lookup(name) - 1) * size > limits::inlinedOps)
        function.setNoInline(true);
      if (!function.getNoInline())
        inlinedSize[name] = size;
    }
}

} // namespace

LogicalResult inlineCalls(ModuleOp module) {
  keepLargeCallees(module);
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  return passes.run(module);
}

} // namespace tw
