#include "import/Insertions.h"
#include "import/Import.h"
#include "mlir/IR/Matchers.h"

namespace tw {
namespace {

using tensor::InsertSliceOp;

/// The insertion that alone takes up what `op` has made.
InsertSliceOp successorOf(InsertSliceOp op) {
  auto next =
      op->hasOneUse() ? dyn_cast<InsertSliceOp>(*op->user_begin()) : nullptr;
  return next && next.getDest() == op.getResult() &&
                 next->getBlock() == op->getBlock()
             ? next
             : nullptr;
}

bool isBlank(Value tensor, Block &block) {
  Operation *maker = tensor.getDefiningOp();
  return isa_and_nonnull<tensor::EmptyOp>(maker) ||
         matchPattern(tensor, m_Constant()) ||
         (isa_and_nonnull<linalg::FillOp, tensor::SplatOp>(maker) &&
          maker->getBlock() == &block);
}

bool staysInGraph(Operation &op) {
  return isa<InsertSliceOp, tensor::DimOp>(op) || isImportable(&op) ||
         (!op.getNumRegions() &&
          llvm::none_of(op.getOperandTypes(), llvm::IsaPred<ShapedType>));
}

} // namespace

DenseMap<Operation *, size_t> findBuildingInsertions(Block &block) {
  DenseMap<Operation *, size_t> lengths;
  for (InsertSliceOp first : block.getOps<InsertSliceOp>()) {
    if (!isBlank(first.getDest(), block) || !hasGraphTypes(first))
      continue;
    SmallVector<InsertSliceOp> chain;
    for (InsertSliceOp part = first; part; part = successorOf(part))
      chain.push_back(part);
    auto isEven = [&](InsertSliceOp part) {
      return llvm::all_of(part.getStaticStrides(), [&](int64_t step) {
        return step == 1 || (step > 1 && chain.size() == 1);
      });
    };
    if (llvm::all_of(chain, isEven) &&
        std::all_of(first->getIterator(), chain.back()->getIterator(),
                    staysInGraph))
      for (InsertSliceOp part : chain)
        lengths[part] = chain.size();
  }
  return lengths;
}

} // namespace tw
