#include "prepare/Uninitialised.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "reader/Entry.h"

namespace tw {
namespace {

/// Whether `value` flows into arithmetic whose result is used. A select or a
/// yield may pass it on to where nothing looks at it.
bool isComputedWith(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    if (isa<arith::SelectOp, linalg::YieldOp>(user))
      return false;
    return !user->use_empty();
  });
}

bool reads(OpOperand &use) {
  Operation *op = use.getOwner();
  if (op->getNumResults() && op->use_empty())
    return false;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    if (!llvm::is_contained(structured.getOpOperandsMatchingBBargs(), &use))
      return false;
    BlockArgument element = structured.getMatchingBlockArgument(&use);
    // With several results, only unused ones may depend on the element.
    if (structured.isDpsInit(&use) && op->getNumResults() &&
        structured.getTiedOpResult(&use).use_empty())
      return false;
    return isComputedWith(element);
  }
  if (isa<linalg::SoftmaxOp>(op))
    return use.getOperandNumber() == 0;
  return isa<tensor::ExtractOp, memref::LoadOp>(op);
}

class Checker {
public:
  explicit Checker(func::FuncOp entry) : entry(entry) {}

  void visit(Operation *op) {
    if (isa<tensor::EmptyOp>(op))
      checkTensor(op->getResult(0), op);
    else if (auto alloc = dyn_cast<bufferization::AllocTensorOp>(op);
             alloc && !alloc.getCopy())
      checkTensor(alloc, op);
    else if (isa<memref::AllocOp, memref::AllocaOp>(op))
      checkBuffer(op);
  }

private:
  void checkTensor(Value tensor, Operation *source) {
    for (OpOperand &use : tensor.getUses()) {
      if (isa<tensor::CastOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp,
              tensor::ExtractSliceOp>(use.getOwner()))
        checkTensor(use.getOwner()->getResult(0), source);
      else
        check(use, source);
    }
  }

  /// Only a buffer's first user is sure to find it unwritten.
  void checkBuffer(Operation *alloc) {
    Operation *first = nullptr;
    for (Operation *user : alloc->getUsers()) {
      if (isa<memref::DimOp, memref::DeallocOp>(user))
        continue;
      user = alloc->getBlock()->findAncestorOpInBlock(*user);
      if (!user)
        return;
      if (!first || user->isBeforeInBlock(first))
        first = user;
    }
    for (OpOperand &use : alloc->getUses())
      if (use.getOwner() == first)
        check(use, alloc);
  }

  void check(OpOperand &use, Operation *source) {
    Operation *op = use.getOwner();
    bool returned = isa<func::ReturnOp>(op) && op->getParentOp() == entry;
    if (llvm::is_contained(cast<ShapedType>(use.get().getType()).getShape(),
                           0) ||
        (!returned && !reads(use)) || !warned.insert(op).second)
      return;
    InFlightDiagnostic warning = emitWarning(op->getLoc());
    warning << "'" << op->getName() << "' " << (returned ? "returns" : "reads")
            << " an uninitialised value";
    warning.attachNote(source->getLoc())
        << "this '" << source->getName()
        << "' has no contents; give it some with linalg.fill";
  }

  func::FuncOp entry;
  DenseSet<Operation *> warned;
};

} // namespace

void warnOfUninitialised(func::FuncOp entry) {
  Checker checker(entry);
  for (func::FuncOp function : reachableFunctions(entry))
    function.walk([&](Operation *op) { checker.visit(op); });
}

} // namespace tw
