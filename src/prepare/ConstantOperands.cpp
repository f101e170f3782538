#include "prepare/ConstantOperands.h"
#include "analysis/Constness.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "reader/Entry.h"
#include "support/Limits.h"
#include "support/Ops.h"
#include "llvm/ADT/TypeSwitch.h"
#include <map>

namespace tw {
namespace {

bool isStructured(Operation *op) {
  return isa<linalg::LinalgDialect, tensor::TensorDialect>(op->getDialect());
}

/// Says whether the loop carried any weights, which nothing then reads.
bool forwardInto(scf::ForOp loop, const Constness &constness) {
  bool changed = false;
  for (auto [init, carried, yielded, result] :
       llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(),
                       loop.getYieldedValues(), loop.getResults()))
    if (yielded == carried && constness.makesWeights(init.getDefiningOp())) {
      carried.replaceAllUsesExcept(init, loop.getBody()->getTerminator());
      result.replaceAllUsesWith(init);
      changed = true;
    }
  return changed;
}

bool forwardInto(scf::WhileOp loop, const Constness &constness) {
  bool changed = false;
  scf::ConditionOp condition = loop.getConditionOp();
  for (auto [init, before, yielded] :
       llvm::zip_equal(loop.getInits(), loop.getBeforeArguments(),
                       loop.getYieldedValues())) {
    auto after = dyn_cast<BlockArgument>(yielded);
    if (!after || after.getOwner() != loop.getAfterBody() ||
        condition.getArgs()[after.getArgNumber()] != before ||
        !constness.makesWeights(init.getDefiningOp()))
      continue;
    before.replaceAllUsesExcept(init, condition);
    after.replaceAllUsesExcept(init, loop.getYieldOp());
    loop.getResult(after.getArgNumber()).replaceAllUsesWith(init);
    changed = true;
  }
  return changed;
}

void dropUnreadCarried(ArrayRef<Operation *> loops) {
  if (loops.empty())
    return;
  MLIRContext *context = loops[0]->getContext();
  RewritePatternSet patterns(context);
  scf::ForOp::getCanonicalizationPatterns(patterns, context);
  scf::WhileOp::getCanonicalizationPatterns(patterns, context);
  (void)applyOpPatternsGreedily(
      loops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

bool isRecursive(func::FuncOp function) {
  FlatSymbolRefAttr name = FlatSymbolRefAttr::get(function);
  return llvm::any_of(reachableFunctions(function), [&](func::FuncOp reached) {
    return anyOp(reached,
                 [&](Operation *op) { return functionUsedBy(op) == name; });
  });
}

Value recompute(OpBuilder &builder, Value value, IRMapping &copies) {
  if (!copies.contains(value)) {
    for (Value used : valuesUsedBy(value.getDefiningOp()))
      recompute(builder, used, copies);
    builder.clone(*value.getDefiningOp(), copies);
  }
  return copies.lookup(value);
}

class Forwarder {
public:
  explicit Forwarder(ModuleOp module) : table(module) {}

  /// Gives the copies that it has made, which may hand the weights on.
  SmallVector<func::FuncOp> run(func::FuncOp function) {
    Constness constness(function, isStructured);
    SmallVector<func::FuncOp> made;
    SmallVector<Operation *> changedLoops;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      llvm::TypeSwitch<Operation *>(op)
          .Case<scf::ForOp, scf::WhileOp>([&](auto loop) {
            if (forwardInto(loop, constness))
              changedLoops.push_back(loop);
          })
          .Case([&](func::CallOp call) {
            forwardToCallee(call, constness, made);
          });
    });
    dropUnreadCarried(changedLoops);
    return made;
  }

private:
  void forwardToCallee(func::CallOp call, const Constness &constness,
                       SmallVector<func::FuncOp> &made) {
    auto callee = table.lookup<func::FuncOp>(call.getCallee());
    std::vector<const void *> key;
    for (Value operand : call.getOperands())
      key.push_back(constness.makesWeights(operand.getDefiningOp())
                        ? operand.getAsOpaquePointer()
                        : nullptr);
    // A recursion would be copied level by level.
    if (llvm::count(key, nullptr) == int64_t(key.size()) ||
        callee.isExternal() || isRecursive(callee))
      return;
    key.push_back(callee);
    func::FuncOp &copy = copies[key];
    if (!copy) {
      callee.walk([&](Operation *op) {
        added += !isa<linalg::LinalgOp>(op->getParentOp());
      });
      if (added > limits::inlinedOps)
        return;
      table.insert(made.emplace_back(copy = callee.clone()));
      copy.setPrivate();
      auto builder = OpBuilder::atBlockBegin(&copy.front());
      IRMapping recomputed;
      for (auto [argument, operand, isWeight] :
           llvm::zip(copy.getArguments(), call.getOperands(), key))
        if (isWeight)
          argument.replaceAllUsesWith(recompute(builder, operand, recomputed));
      (void)copy.eraseArguments(weightsAmong(key));
    }
    call.setCallee(copy.getName());
    call->eraseOperands(weightsAmong(key));
  }

  static llvm::BitVector weightsAmong(ArrayRef<const void *> key) {
    llvm::BitVector positions;
    for (const void *weight : key.drop_back())
      positions.push_back(weight);
    return positions;
  }

  SymbolTable table;
  std::map<std::vector<const void *>, func::FuncOp> copies;
  int64_t added = 0;
};

} // namespace

void forwardConstantOperands(ModuleOp module) {
  Forwarder forwarder(module);
  auto pending = llvm::to_vector(module.getOps<func::FuncOp>());
  while (!pending.empty())
    pending.append(forwarder.run(pending.pop_back_val()));
}

} // namespace tw
