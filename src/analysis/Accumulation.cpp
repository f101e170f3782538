#include "analysis/Accumulation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

/// Whether `use` folds something into the running value that it is given.
bool isFold(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<arith::SubFOp, arith::SubIOp, arith::DivFOp>(op))
    return use.getOperandNumber() == 0;
  if (isa<math::FmaOp>(op))
    return use.getOperandNumber() == 2;
  return op->hasTrait<OpTrait::IsCommutative>() ||
         isa<complex::AddOp, complex::MulOp>(op);
}

bool selectsOrConverts(Operation *op) {
  return isa<arith::CmpFOp, arith::CmpIOp, arith::SelectOp, CastOpInterface>(
             op) ||
         (op->getNumResults() == 1 && op->getResult(0).getType().isInteger(1));
}

bool foldsInAnyOrder(linalg::LinalgOp op, OpOperand &init) {
  AffineMap map = op.getMatchingIndexingMap(&init);
  std::optional<OperationName> fold;
  bool reachesItself = false;
  llvm::SetVector<Value> running;
  running.insert(op.getMatchingBlockArgument(&init));
  for (size_t next = 0; next < running.size(); ++next) {
    for (OpOperand &use : running[next].getUses()) {
      Operation *user = use.getOwner();
      if (user == op.getBlock()->getTerminator()) {
        OpOperand *output = op.getDpsInitOperand(use.getOperandNumber());
        reachesItself |= output == &init;
        if (op.getMatchingIndexingMap(output) != map)
          return false;
        continue;
      }
      if (!selectsOrConverts(user)) {
        if (!isFold(use) || fold.value_or(user->getName()) != user->getName())
          return false;
        fold = user->getName();
      }
      running.insert_range(user->getResults());
    }
  }
  // An output that is only overwritten keeps the last value, unless each of its
  // elements is written once.
  return reachesItself || map.isPermutation();
}

} // namespace

bool accumulatesInAnyOrder(linalg::LinalgOp op) {
  return llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
    return foldsInAnyOrder(op, init);
  });
}

} // namespace tw
