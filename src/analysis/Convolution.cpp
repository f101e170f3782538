#include "analysis/Convolution.h"

namespace tw {

bool isSumOfProducts(linalg::LinalgOp op) {
  using namespace arith;
  if (op.getNumDpsInputs() != 2 || op.getNumDpsInits() != 1 ||
      op.getBlock()->getNumArguments() != 3 ||
      !llvm::all_of(*op.getBlock(), [](Operation &inner) {
        return isMemoryEffectFree(&inner);
      }))
    return false;
  Block &body = *op.getBlock();
  Operation *sum = body.getTerminator()->getOperand(0).getDefiningOp();
  Value total = body.getArgument(2);
  if (!isa_and_nonnull<AddFOp, AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), total))
    return false;
  Operation *product =
      sum->getOperand(sum->getOperand(0) == total).getDefiningOp();
  if (!isa_and_nonnull<MulFOp, MulIOp>(product))
    return false;
  auto factors = llvm::map_to_vector(product->getOperands(), [](Value factor) {
    Operation *cast = factor.getDefiningOp();
    return isa_and_nonnull<ExtFOp, TruncFOp, ExtSIOp, ExtUIOp, SIToFPOp,
                           UIToFPOp>(cast)
               ? cast->getOperand(0)
               : factor;
  });
  return llvm::is_contained(factors, body.getArgument(0)) &&
         llvm::is_contained(factors, body.getArgument(1));
}

std::optional<unsigned> dimensionOf(linalg::LinalgOp op, unsigned operand,
                                    unsigned loop) {
  return op.getIndexingMapsArray()[operand].getResultPosition(
      getAffineDimExpr(loop, op.getContext()));
}

std::optional<ConvolutionLoops> convolutionLoops(linalg::LinalgOp op,
                                                 unsigned image) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!maps[1 - image].isProjectedPermutation() ||
      !maps[2].isProjectedPermutation() || maps[image].getNumSymbols())
    return std::nullopt;
  SmallVector<Index> loops, indices;
  SmallVector<LoopUse> uses;
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
    loops.push_back(Index::variable(loop));
    uses.push_back({maps[1 - image].isFunctionOfDim(loop),
                    !maps[2].isFunctionOfDim(loop)});
  }
  for (AffineExpr expr : maps[image].getResults())
    indices.push_back(toIndex(expr, loops));
  return classifyLoops(indices, uses, [&](const auto &window, size_t) {
    return uses[window.tapLoop].indexesFilter;
  });
}

} // namespace tw
