#include "script/Takeover.h"
#include "analysis/ProgramOrder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/TransformOps/DialectExtension.h"
#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "script/Application.h"
#include "script/Expectations.h"
#include "script/Loops.h"
#include "script/Stock.h"
#include "script/WinogradDecompose.h"
#include "script/WinogradRewrite.h"

namespace tw {
namespace {

bool hasSpareSizes(Operation *op, const Tiling &tiling) {
  auto tileable = dyn_cast<TilingInterface>(op);
  return tileable && !tilesItself(op) &&
         tiling.sizes.size() > tileable.getLoopIteratorTypes().size();
}

/// The ops that tile, fuse and apply Winograd's algorithm.
class TilingApplication : public Application {
public:
  using Application::Application;

  bool suitsStock(Operation *) const { return false; }

  bool suitsStock(transform::TileUsingForOp op) const {
    // Upstream wants a size per target. One for all is taken where it gives the
    // loop that the script has a handle for.
    for (Value handle : op.getDynamicSizes())
      if (countOf(handle) != targets.size()) {
        auto sizes = expectedToOptional(integersOf(handle));
        return sizes && (sizes->size() != 1 ||
                         (isZeroInteger(sizes->front()) && expectsError(op)));
      }
    Tiling written{op.getMixedSizes(), Tiling::Form::For,
                   to_vector(op.getInterchange())};
    return llvm::all_of(llvm::enumerate(targets), [&](auto target) {
      Tiling tiling = written;
      return !errorToBool(
                 resolve(written.sizes, target.index(), tiling.sizes)) &&
             stockTiles(target.value(), tiling) &&
             !awaitsConsumer(target.value()) &&
             (!hasSpareSizes(target.value(), tiling) || expectsError(op));
    });
  }

  bool suitsStock(transform::TileUsingForallOp op) const {
    llvm::Expected<Tiling> tiling = tilingOf(op);
    SmallVector<OpFoldResult> sizes;
    // Upstream's code refuses the same sizes.
    if (errorToBool(tiling ? resolve(tiling->sizes, 0, sizes, isPacked(op))
                           : tiling.takeError()))
      return true;
    if (!isPacked(op) &&
        llvm::any_of(op->getOperands().drop_front(),
                     [&](Value handle) { return countOf(handle) != 1; }))
      return false;
    tiling->sizes = sizes;
    return llvm::all_of(targets, [&](Operation *target) {
      return stockTiles(target, *tiling) && !awaitsConsumer(target);
    });
  }

  /// The uses of a second producer exist only once the first is fused.
  bool suitsStock(transform::FuseIntoContainingOp op) const {
    auto containers = state.getPayloadOps(op.getContainingOp());
    return !llvm::hasSingleElement(containers) ||
           (!targets.empty() && llvm::all_of(targets, tilesItself)) ||
           (targets.size() == 1 && stockFuses(targets[0], *containers.begin()));
  }

  bool suitsStock(transform::WinogradConv2DOp op) const {
    return !targets.empty() && llvm::all_of(targets, [&](Operation *target) {
      return stockRefusesWinograd(target, op.getFmr()) &&
             expectsError(op, isa<linalg::Conv2DNhwcFhwcOp>(target)
                                  ? "apply Winograd Conv2D failed"
                                  : "this operation is not supported to "
                                    "convert to Winograd Conv2D");
    });
  }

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
    llvm::Expected<Tiling> tiling = tilingOf(op);
    return tiling ? tile(*tiling, {}, {}, isPacked(op))
                  : refuse(tiling.takeError());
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
    if (!ops.empty() && !isScfLoop(container) &&
        llvm::none_of(ops, [&](Operation *target) {
          return worksOnBuffers(target) ||
                 llvm::any_of(target->getUsers(), [&](Operation *user) {
                   return container->isProperAncestor(user);
                 });
        })) {
      Outcome outcome = refuse(
          nullptr, "could not find next producer to fuse into container");
      outcome.attachNote(container->getLoc()) << "containing op";
      return outcome;
    }
    // Producers go from the last to the first, then consumers the other way.
    llvm::sort(ops, comesFirst);
    auto *consumers = llvm::partition_point(ops, [&](Operation *target) {
      return comesFirst(target, container) || container->isAncestor(target);
    });
    std::reverse(ops.begin(), consumers);
    for (Operation *&target : ops) {
      bool isConsumer = &target >= consumers &&
                        (worksOnBuffers(target) ||
                         llvm::any_of(target->getOperands(), [&](Value value) {
                           return value.getDefiningOp() == container;
                         }));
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
        "apply Winograd Conv2D failed on",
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
  static bool isPacked(transform::TileUsingForallOp op) {
    return op.getPackedNumThreads() || op.getPackedTileSizes();
  }

  llvm::Expected<Tiling> tilingOf(transform::TileUsingForallOp op) const {
    bool counts = op.getPackedNumThreads() || !op.getMixedNumThreads().empty();
    Tiling tiling{counts ? op.getMixedNumThreads() : op.getMixedTileSizes(),
                  Tiling::Form::CountingForall,
                  {},
                  counts,
                  op.getMappingAttr()};
    if (isPacked(op))
      if (llvm::Error error = integersOf(counts ? op.getPackedNumThreads()
                                                : op.getPackedTileSizes())
                                  .moveInto(tiling.sizes))
        return error;
    return tiling;
  }

  /// Upstream warns of threads that share a sum, and lets them race. We give
  /// the same warning, and such a loop one trip.
  static void keepReductionsWhole(Operation *target, Tiling &tiling) {
    auto structured = dyn_cast<linalg::LinalgOp>(target);
    if (!structured || !errorToBool(checkTiling(target, tiling)))
      return;
    Tiling safe = tiling;
    SmallVector<size_t> axes;
    for (auto [axis, size, type, extent] :
         llvm::zip(llvm::seq(safe.sizes.size()), safe.sizes,
                   structured.getIteratorTypesArray(),
                   structured.getStaticLoopRanges())) {
      int64_t whole = safe.sizesAreCounts ? 1
                      : extent > 0        ? extent
                                          : maxTileSize;
      std::optional<int64_t> given = getConstantIntValue(size);
      if (type == utils::IteratorType::parallel ||
          (given && (*given <= 0 || *given == whole)))
        continue;
      size = getAsIndexOpFoldResult(target->getContext(), whole);
      axes.push_back(axis);
    }
    if (errorToBool(checkTiling(target, safe)))
      return;
    for (size_t axis : axes)
      emitWarning(target->getLoc())
          << "tiling is not thread safe at axis #" << axis
          << ", so it stays whole; tile_reduction_using_forall can split it";
    tiling = safe;
  }

  /// Whether the script may go on to fuse a consumer into the loops of a
  /// dynamic op. Upstream bounds them by an input's extents, after which
  /// nothing shows that they cover the output.
  bool awaitsConsumer(Operation *target) const {
    auto isLater = [&](Operation *user) {
      return isModelled(user) && !isTensorView(user) &&
             user->getBlock() == target->getBlock() &&
             target->isBeforeInBlock(user);
    };
    if (!isModelled(target) || hasStaticShapes(target))
      return false;
    // On buffers, a consumer may read through any view.
    if (worksOnBuffers(target)
            ? llvm::none_of(llvm::make_pointer_range(*target->getBlock()),
                            isLater)
            : llvm::none_of(target->getUsers(), isLater))
      return false;
    Operation *whole = script;
    while (whole->getParentOp())
      whole = whole->getParentOp();
    return whole
        ->walk([](transform::FuseIntoContainingOp) {
          return WalkResult::interrupt();
        })
        .wasInterrupted();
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
      if (llvm::Error error =
              resolve(written.sizes, number, tiling.sizes, isResolved))
        return refuse(std::move(error));
      if (tiling.form == Tiling::Form::CountingForall)
        keepReductionsWhole(target, tiling);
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

  /// The targets whose turn has yet to come.
  DenseSet<Operation *> pending;
};

template <Wording Words>
void takeOverAll(MLIRContext *context, transform::TransformDialect *) {
  takeOver<TilingApplication, Words, transform::FuseOp,
           transform::FuseIntoContainingOp, transform::TileUsingForOp,
           transform::TileUsingForallOp, transform::WinogradConv2DOp,
           transform::DecomposeWinogradOp>(context);
  takeOverSplittingOps(context, Words);
}

} // namespace

void takeOverTransformOps(DialectRegistry &registry, Wording wording) {
  // Extensions apply in the order of their registration.
  linalg::registerTransformDialectExtension(registry);
  registry.addExtension(wording == Wording::Own
                            ? takeOverAll<Wording::Own>
                            : takeOverAll<Wording::Upstream>);
}

} // namespace tw
