#include "script/Takeover.h"
#include "analysis/ProgramOrder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/TransformOps/DialectExtension.h"
#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "script/Fusion.h"
#include "script/Model.h"
#include "script/WinogradDecompose.h"
#include "script/WinogradRewrite.h"

namespace tw {
namespace {

using Outcome = DiagnosedSilenceableFailure;

/// One application of one transform op.
class Application {
public:
  Application(Operation *script, transform::TransformRewriter &rewriter,
              transform::TransformResults &results,
              transform::TransformState &state)
      : script(script), rewriter(rewriter), results(results), state(state),
        targets(llvm::from_range, state.getPayloadOps(script->getOperand(0))) {}

  Outcome run(transform::FuseOp op) {
    auto everyOperand = [&](OpOperand &operand) {
      return !pending.contains(operand.get().getDefiningOp());
    };
    auto isPinned = [&](Operation *producer) {
      return pending.contains(producer) ||
             (!worksOnBuffers(producer) && hasLaterHandle(producer));
    };
    SmallVector<OpFoldResult> order;
    if (llvm::Error error = resolve(op.getMixedTileInterchange(), 0, order))
      return refuse(std::move(error));
    std::optional<SmallVector<int64_t>> interchange =
        getConstantIntValues(order);
    if (!interchange)
      return refuse(nullptr, "the interchange must be constant");
    return tile({op.getMixedTileSizes(),
                 op.getUseForall() ? Tiling::Form::Forall : Tiling::Form::For,
                 *interchange},
                {everyOperand, isPinned, op.getApplyCleanup()});
  }

  Outcome run(transform::TileUsingForOp op) {
    return tile(
        {op.getMixedSizes(), Tiling::Form::For, to_vector(op.getInterchange())},
        {}, op.getScalableSizes());
  }

  Outcome run(transform::TileUsingForallOp op) {
    bool counts = op.getPackedNumThreads() || !op.getMixedNumThreads().empty();
    Tiling tiling{counts ? op.getMixedNumThreads() : op.getMixedTileSizes(),
                  Tiling::Form::CountingForall,
                  {},
                  counts,
                  op.getMappingAttr()};
    Value packed =
        counts ? Value(op.getPackedNumThreads()) : op.getPackedTileSizes();
    if (!packed)
      return tile(tiling, {});
    llvm::Expected<SmallVector<OpFoldResult>> sizes = integersOf(packed);
    if (!sizes)
      return refuse(sizes.takeError());
    tiling.sizes = *sizes;
    return tile(tiling, {}, {}, /*isResolved=*/true);
  }

  Outcome run(transform::FuseIntoContainingOp op) {
    auto containers = state.getPayloadOps(op.getContainingOp());
    if (!llvm::hasSingleElement(containers))
      return emitDefiniteFailure(script)
             << "requires exactly one containing op, but the handle has "
             << llvm::range_size(containers);
    Operation *container = *containers.begin();
    SmallVector<Operation *> ops = targets.takeVector(), tiles;
    for (Operation *target : ops)
      if (target->isAncestor(container))
        return refuse(target, "cannot fuse an op into itself");
    // Producers go from the last to the first, then consumers the other way.
    llvm::sort(ops, comesFirst);
    auto *consumers = llvm::partition_point(ops, [&](Operation *target) {
      return comesFirst(target, container) || container->isAncestor(target);
    });
    std::reverse(ops.begin(), consumers);
    for (Operation *&target : ops) {
      bool isConsumer = &target >= consumers &&
                        llvm::any_of(target->getOperands(), [&](Value value) {
                          return value.getDefiningOp() == container;
                        });
      llvm::Expected<Fused> fused =
          isConsumer ? fuseConsumer(rewriter, target, container)
                     : fuseProducer(rewriter, target, container);
      if (!fused)
        return refuse(fused.takeError(), target);
      tiles.append(fused->tiles);
      container = fused->container;
    }
    results.set(script->getOpResult(0), tiles);
    results.set(script->getOpResult(1), {container});
    return Outcome::success();
  }

  Outcome run(transform::WinogradConv2DOp op) {
    return replaceEach(
        "cannot apply Winograd's algorithm to",
        [&](Operation *conv) { return whyNoWinograd(conv, op.getFmr()); },
        [&](Operation *conv) {
          return rewriteWithWinograd(rewriter, conv, op.getFmr());
        });
  }

  Outcome run(transform::DecomposeWinogradOp) {
    return replaceEach(
        "cannot decompose", whyNotDecomposable,
        [&](Operation *op) { return decomposeWinogradOp(rewriter, op); });
  }

private:
  Outcome refuse(Operation *target, const Twine &message) const {
    std::string text = message.str();
    auto [cause, advice] = StringRef(text).split('\n');
    Outcome outcome = emitSilenceableFailure(script->getLoc(), cause);
    if (!advice.empty())
      outcome.attachNote() << Twine(advice);
    if (target)
      outcome.attachNote(target->getLoc()) << "the op is here";
    return outcome;
  }

  Outcome refuse(llvm::Error error, Operation *target = nullptr) const {
    return refuse(target, toString(std::move(error)));
  }

  /// Whether the script uses a handle to `op` after this transform.
  bool hasLaterHandle(Operation *op) const {
    SmallVector<Value> handles;
    (void)state.getHandlesForPayloadOp(op, handles);
    return llvm::any_of(handles, [&](Value handle) {
      return llvm::any_of(handle.getUsers(), [&](Operation *user) {
        return user->getBlock() != script->getBlock() ||
               script->isBeforeInBlock(user);
      });
    });
  }

  /// The integers of a parameter, or the results of a handle's ops.
  llvm::Expected<SmallVector<OpFoldResult>> integersOf(Value handle) const {
    SmallVector<OpFoldResult> integers;
    if (isa<transform::TransformParamTypeInterface>(handle.getType())) {
      for (Attribute parameter : state.getParams(handle)) {
        auto integer = dyn_cast<IntegerAttr>(parameter);
        if (!integer || integer.getValue().getSignificantBits() > 64)
          return llvm::createStringError("a size parameter is not an integer");
        integers.push_back(integer);
      }
      return integers;
    }
    for (Operation *op : state.getPayloadOps(handle)) {
      if (op->getNumResults() != 1 || !op->getResult(0).getType().isIndex())
        return llvm::createStringError("a size comes from '" +
                                       op->getName().getStringRef() +
                                       "', which does not give one index");
      integers.push_back(op->getResult(0));
    }
    return integers;
  }

  /// A handle gives one size for all the targets, or one for each.
  llvm::Error resolve(ArrayRef<OpFoldResult> sizes, size_t target,
                      SmallVectorImpl<OpFoldResult> &resolved) const {
    resolved.assign(sizes.begin(), sizes.end());
    for (OpFoldResult &size : resolved) {
      if (isa<Attribute>(size))
        continue;
      llvm::Expected<SmallVector<OpFoldResult>> all =
          integersOf(cast<Value>(size));
      if (!all)
        return all.takeError();
      if (all->size() != 1 && all->size() != targets.size())
        return llvm::createStringError("a size has " + Twine(all->size()) +
                                       " values for " + Twine(targets.size()) +
                                       " ops");
      if (!all->empty())
        size = (*all)[all->size() == 1 ? 0 : target];
    }
    return llvm::Error::success();
  }

  void scale(Operation *target, Tiling &tiling, ArrayRef<bool> scalable) {
    rewriter.setInsertionPoint(target);
    Location at = target->getLoc();
    for (auto [size, isScalable] : llvm::zip(tiling.sizes, scalable))
      if (std::optional<int64_t> base = getConstantIntValue(size);
          isScalable && base > 0) {
        Value lanes = arith::ConstantIndexOp::create(rewriter, at, *base);
        size = Value(arith::MulIOp::create(
            rewriter, at, lanes, vector::VectorScaleOp::create(rewriter, at)));
      }
  }

  /// Checks every target before it changes any.
  Outcome tile(const Tiling &written, const FusionOptions &options,
               ArrayRef<bool> scalable = {}, bool isResolved = false) {
    SmallVector<Tiling, 1> tilings(targets.size(), written);
    for (auto [number, target, tiling] : llvm::enumerate(targets, tilings)) {
      if (!isResolved)
        if (llvm::Error error = resolve(written.sizes, number, tiling.sizes))
          return refuse(std::move(error));
      if (llvm::Error error = checkTiling(target, tiling))
        return refuse(std::move(error), target);
      for (Operation *outer = target; (outer = outer->getParentOp());)
        if (targets.contains(outer))
          return refuse(target, "cannot tile both an op and one inside it");
    }

    SmallVector<SmallVector<Operation *>> handles(script->getNumResults());
    pending.insert_range(targets);
    for (auto [target, tiling] : llvm::zip_equal(targets, tilings)) {
      pending.erase(target);
      scale(target, tiling, scalable);
      llvm::Expected<Tiled> tiled =
          tileAndFuse(rewriter, target, tiling, options);
      if (!tiled)
        return refuse(tiled.takeError(), target);
      handles[0].push_back(tiled->root);
      // A size that turns out to be zero leaves the last loop handle empty.
      for (auto [handle, loop] :
           llvm::zip(llvm::drop_begin(handles), tiled->loops))
        handle.push_back(loop);
    }
    for (auto [result, ops] : llvm::zip_equal(script->getOpResults(), handles))
      results.set(result, ops);
    return Outcome::success();
  }

  Outcome
  replaceEach(StringRef failure,
              function_ref<std::optional<std::string>(Operation *)> whyNot,
              function_ref<Operation *(Operation *)> replace) {
    for (Operation *target : targets)
      if (std::optional<std::string> reason = whyNot(target))
        return refuse(target, failure + " '" +
                                  target->getName().getStringRef() +
                                  "': " + *reason);
    results.set(script->getOpResult(0), llvm::map_to_vector(targets, replace));
    return Outcome::success();
  }

  Operation *script;
  transform::TransformRewriter &rewriter;
  transform::TransformResults &results;
  transform::TransformState &state;
  llvm::SetVector<Operation *> targets;
  /// The targets whose turn has yet to come.
  DenseSet<Operation *> pending;
};

/// Each context has its own table of an op's interface methods.
template <typename OpType> void takeOver(MLIRContext *context) {
  using Interface = transform::TransformOpInterface;
  OperationName(OpType::getOperationName(), context)
      .getInterface<Interface>()
      ->apply = [](const Interface::Concept *, Operation *op,
                   transform::TransformRewriter &rewriter,
                   transform::TransformResults &results,
                   transform::TransformState &state) {
    return Application(op, rewriter, results, state).run(cast<OpType>(op));
  };
}

} // namespace

void takeOverTransformOps(DialectRegistry &registry) {
  // Extensions apply in the order of their registration.
  linalg::registerTransformDialectExtension(registry);
  registry.addExtension(
      +[](MLIRContext *context, transform::TransformDialect *) {
        takeOver<transform::FuseOp>(context);
        takeOver<transform::FuseIntoContainingOp>(context);
        takeOver<transform::TileUsingForOp>(context);
        takeOver<transform::TileUsingForallOp>(context);
        takeOver<transform::WinogradConv2DOp>(context);
        takeOver<transform::DecomposeWinogradOp>(context);
      });
}

} // namespace tw
