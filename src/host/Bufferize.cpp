#include "host/Bufferize.h"
#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"
#include "prepare/Deduplicate.h"
#include "prepare/Expand.h"
#include "support/Ops.h"

namespace tw {
namespace {

bool isBuffer(Type type) { return isa<BaseMemRefType>(type); }

/// The op of the allocation's block after which nothing uses it, unless it may
/// be used under another name or is released already.
Operation *lastUse(memref::AllocOp allocation) {
  Operation *last = allocation;
  SmallVector<Value> aliases{allocation};
  while (!aliases.empty()) {
    Value alias = aliases.pop_back_val();
    for (Operation *user : alias.getUsers()) {
      Operation *ancestor =
          allocation->getBlock()->findAncestorOpInBlock(*user);
      auto store = dyn_cast<memref::StoreOp>(user);
      if (!ancestor || user->hasTrait<OpTrait::IsTerminator>() ||
          isa<memref::DeallocOp, memref::ExtractAlignedPointerAsIndexOp,
              RegionBranchOpInterface>(user) ||
          (store && store.getValue() == alias))
        return nullptr;
      if (isa<ViewLikeOpInterface, memref::ExtractStridedMetadataOp,
              memref::TransposeOp>(user))
        aliases.push_back(user->getResult(0));
      else if (llvm::any_of(user->getResultTypes(), isBuffer))
        return nullptr;
      if (last->isBeforeInBlock(ancestor))
        last = ancestor;
    }
  }
  return last;
}

/// A buffer that one trip of a loop hands to the next needs its owner tracked
/// while the program runs. That cannot be done for every program.
void tryTrackingOwners(func::FuncOp function) {
  OwningOpRef<ModuleOp> trial = function->getParentOfType<ModuleOp>().clone();
  auto copy = trial->lookupSymbol<func::FuncOp>(function.getSymName());
  ScopedDiagnosticHandler silence(function.getContext(), [](Diagnostic &) {});
  PassManager passes(function.getContext(), func::FuncOp::getOperationName());
  passes.addPass(bufferization::createOwnershipBasedBufferDeallocationPass());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(bufferization::createBufferDeallocationSimplificationPass());
  if (succeeded(passes.run(copy)))
    function.getBody().takeBody(copy.getBody());
}

/// Upstream's pass for this also folds `to_buffer(to_tensor(x))` to `x`. That
/// hides a graph's read from the analysis, which then lets `x` be overwritten.
void allocateEmpty(tensor::EmptyOp op) {
  OpBuilder builder(op);
  if (!op->use_empty())
    op.replaceAllUsesWith(
        bufferization::AllocTensorOp::create(builder, op.getLoc(), op.getType(),
                                             op.getDynamicSizes())
            .getResult());
  op.erase();
}

/// An access inside a `vector.mask` could not be given a copy of its tensor.
void unmaskAccesses(ModuleOp module) {
  SmallVector<Operation *> masks;
  module.walk([&](vector::MaskOp op) { masks.push_back(op); });
  RewritePatternSet patterns(module.getContext());
  vector::populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  vector::MaskOp::getCanonicalizationPatterns(patterns, module.getContext());
  // Folding other ops would hide a graph's read, as above.
  (void)applyOpPatternsGreedily(masks, std::move(patterns),
                                GreedyRewriteConfig().setStrictness(
                                    GreedyRewriteStrictness::ExistingOps));
}

/// Upstream does not see that storing one tile may overwrite the next one's
/// source.
void copyLaterTiles(scf::InParallelOp stores) {
  if (stores.getYieldingOps().empty())
    return;
  OpBuilder builder(stores);
  for (Operation &op : llvm::drop_begin(stores.getYieldingOps()))
    if (auto store = dyn_cast<tensor::ParallelInsertSliceOp>(op);
        store && !store.getSource().getDefiningOp<bufferization::ToTensorOp>())
      store.getSourceMutable().assign(bufferization::AllocTensorOp::create(
          builder, op.getLoc(), store.getSourceType(), {}, store.getSource()));
}

/// Where a view's strides do not suit a graph, upstream asks for a copy in the
/// graph's own layout, which leaves strides open.
FailureOr<Value> allocateDensely(OpBuilder &builder, Location loc,
                                 MemRefType type, ValueRange sizes,
                                 unsigned alignment) {
  Value dense = memref::AllocOp::create(
      builder, loc, MemRefType::get(type.getShape(), type.getElementType()),
      sizes, builder.getI64IntegerAttr(alignment));
  return builder.createOrFold<memref::CastOp>(loc, type, dense);
}

/// An op that bufferization cannot see through, and the clean-up removes.
Value opaque(OpBuilder &builder, Value value) {
  return UnrealizedConversionCastOp::create(builder, value.getLoc(),
                                            value.getType(), value)
      .getResult(0);
}

// Upstream takes some partial writes for whole ones, and then does not copy the
// elements that they leave.

void keepUnwritten(linalg::LinalgOp op) {
  auto builder = OpBuilder::atBlockBegin(op.getBlock());
  for (OpOperand &init : op.getDpsInitsMutable())
    if (isa<TensorType>(init.get().getType()) &&
        !op.getMatchingIndexingMap(&init).isPermutation())
      opaque(builder, op.getMatchingBlockArgument(&init));
}

void keepUnwrittenLanes(vector::TransferWriteOp op) {
  OpBuilder builder(op);
  if (op.getResult() && !op.getIndices().empty() &&
      (op.getMask() || !op.getPermutationMap().isIdentity()))
    op.getIndicesMutable()[0].assign(opaque(builder, op.getIndices()[0]));
}

constexpr StringLiteral ownCast = "tilewright.own_cast";

/// Upstream takes any view with unknown strides for a dense buffer with unknown
/// extents, and only casts it where a function or a `to_buffer` wants one.
void copyIfNotDense(memref::CastOp op) {
  auto from = dyn_cast<MemRefType>(op.getSource().getType()),
       to = dyn_cast<MemRefType>(op.getType());
  if (op->removeDiscardableAttr(ownCast) || !from || !to ||
      from.getLayout().isIdentity() || !to.getLayout().isIdentity() ||
      ShapedType::isStaticShape(to.getStridesAndOffset().first))
    return;
  OpBuilder builder(op);
  op.getSourceMutable().assign(denseCopy(builder, op.getLoc(), op.getSource()));
}

} // namespace

LogicalResult bufferize(ModuleOp module) {
  expandPacks(module);
  unmaskAccesses(module);
  module.walk(copyLaterTiles);
  module.walk(allocateEmpty);
  bufferization::OneShotBufferizationOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.allowReturnAllocsFromLoops = true;
  options.setFunctionBoundaryTypeConversion(
      bufferization::LayoutMapOption::IdentityLayoutMap);
  options.allocationFn = allocateDensely;
  // Also drops the views and constants that graphs have read through.
  deduplicate(module);
  module.walk(keepUnwritten);
  module.walk(keepUnwrittenLanes);
  module.walk([](memref::CastOp op) {
    op->setDiscardableAttr(ownCast, UnitAttr::get(op.getContext()));
  });
  bufferization::BufferizationState state;
  if (failed(bufferization::runOneShotModuleBufferize(module, options, state)))
    return failure();
  module.walk(copyIfNotDense);
  PassManager cleanUp(module.getContext());
  cleanUp.addPass(memref::createExpandReallocPass());
  cleanUp.addPass(createCanonicalizerPass());
  if (failed(cleanUp.run(module)))
    return failure();
  deduplicate(module);
  return cleanUp.run(module);
}

void addDeallocations(ModuleOp module) {
  StringRef manual = bufferization::BufferizationDialect::kManualDeallocation;
  for (auto function : module.getOps<func::FuncOp>()) {
    bool escapesInLoop = false;
    function.walk([&](memref::AllocOp allocation) {
      Operation *last = lastUse(allocation);
      if (!last) {
        escapesInLoop |=
            bool(allocation->getParentOfType<LoopLikeOpInterface>());
        return;
      }
      OpBuilder builder(module.getContext());
      builder.setInsertionPointAfter(last);
      memref::DeallocOp::create(builder, allocation.getLoc(), allocation)
          ->setAttr(manual, builder.getUnitAttr());
      allocation->setAttr(manual, builder.getUnitAttr());
    });
    if (escapesInLoop)
      tryTrackingOwners(function);
  }
}

} // namespace tw
