#include "script/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "script/Fusion.h"
#include "script/Model.h"
#include "script/WinogradDecompose.h"
#include "script/WinogradRewrite.h"

namespace tw {
namespace {

void insertEmittedDialects(DialectRegistry &registry) {
  registry
      .insert<affine::AffineDialect, arith::ArithDialect, linalg::LinalgDialect,
              memref::MemRefDialect, scf::SCFDialect, tensor::TensorDialect>();
}

constexpr StringLiteral markerName = "__internal_linalg_transform__";

struct Marker {
  StringRef name;
  /// The operands whose producers are fused.
  SmallVector<unsigned, 2> operands;
  SmallVector<int64_t, 3> sizes = {32, 64, 16};
};

std::optional<Marker> markerOf(Operation *op) {
  const Marker markers[] = {{"basic_fusion", {2}},
                            {"out_fusion", {2}},
                            {"lhs_fusion", {0}},
                            {"rhs_fusion", {1}},
                            {"two_operand_fusion", {0, 2}},
                            {"transpose_fusion", {0, 1}, {32, 64}}};
  auto name = op->getAttrOfType<StringAttr>(markerName);
  for (const Marker &marker : markers)
    if (name && name == marker.name)
      return marker;
  return std::nullopt;
}

/// The tiling of the parallel loops that all of the marker's operands share, or
/// of the other loops.
Tiling tilingOf(linalg::LinalgOp op, const Marker &marker, bool shared) {
  Tiling tiling{.form = Tiling::Form::Parallel};
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (auto [loop, size, type] :
       llvm::zip(llvm::seq<unsigned>(op.getNumLoops()), marker.sizes,
                 op.getIteratorTypesArray())) {
    bool isShared =
        type == utils::IteratorType::parallel &&
        llvm::all_of(marker.operands, [&](unsigned operand) {
          return operand < maps.size() && maps[operand].isFunctionOfDim(loop);
        });
    tiling.sizes.push_back(
        getAsIndexOpFoldResult(op.getContext(), isShared == shared ? size : 0));
  }
  return tiling;
}

struct MarkedFusionPass : PassWrapper<MarkedFusionPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MarkedFusionPass)

  MarkedFusionPass() = default;
  MarkedFusionPass(const MarkedFusionPass &other) : PassWrapper(other) {}

  StringRef getArgument() const override {
    return "test-linalg-fusion-transform-patterns";
  }
  StringRef getDescription() const override {
    return "Fuse the producers of marked Linalg ops on buffers";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    insertEmittedDialects(registry);
  }

  void runOnOperation() override {
    getOperation()->walk([&](linalg::LinalgOp op) {
      if (markerOf(op) && worksOnBuffers(op))
        pending.insert(op);
    });
    // The last goes first, as it may take an earlier one for its producer.
    while (!pending.empty()) {
      auto root = cast<linalg::LinalgOp>(pending.pop_back_val());
      Location location = root.getLoc();
      if (llvm::Error error = fuse(root, *markerOf(root)))
        emitRemark(location,
                   StringRef(toString(std::move(error))).split('\n').first);
    }
  }

  llvm::Error fuse(linalg::LinalgOp root, const Marker &marker) {
    auto follow = [&](OpOperand &operand) {
      return operand.getOwner() == root &&
             llvm::is_contained(marker.operands, operand.getOperandNumber());
    };
    IRRewriter rewriter(&getContext());
    Tiling inner = tilingOf(root, marker, /*shared=*/false);
    llvm::Expected<Tiled> outer = tileAndFuse(
        rewriter, root, tilingOf(root, marker, /*shared=*/true),
        {.follow = follow, .keepOriginals = true, .needsProducer = true});
    if (!outer || outer->loops.empty())
      return outer.takeError();

    auto mark = [&](Operation *op, StringRef suffix) {
      op->setAttr(markerName,
                  rewriter.getStringAttr("after_" + marker.name + suffix));
    };
    auto retire = [&](Operation *original) {
      pending.remove(original);
      mark(original, "_original");
      if (eraseOriginals)
        rewriter.eraseOp(original);
    };
    for (auto [tile, original] : outer->producers) {
      mark(tile, "_producer");
      retire(original);
    }
    mark(outer->root, "");
    retire(root);
    return tileAndFuse(rewriter, outer->root, inner).takeError();
  }

  llvm::SetVector<Operation *> pending;
  Option<bool> eraseOriginals{
      *this, "erase-originals",
      llvm::cl::desc(
          "Remove the ops that were tiled, so that the program runs")};
};

struct WinogradPass : PassWrapper<WinogradPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(WinogradPass)

  WinogradPass() = default;
  WinogradPass(const WinogradPass &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "tilewright-winograd"; }
  StringRef getDescription() const override {
    return "Apply Winograd's algorithm to convolutions, or decompose its ops";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    insertEmittedDialects(registry);
  }

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (rewrite)
      getOperation()->walk([&](linalg::LinalgOp op) {
        for (auto variant : {linalg::WinogradConv2DFmr::F_4_3,
                             linalg::WinogradConv2DFmr::F_2_5})
          if (!whyNoWinograd(op, variant)) {
            rewriteWithWinograd(rewriter, op, variant);
            return;
          }
      });
    if (decompose && failed(decomposeWinogradOps(getOperation())))
      return signalPassFailure();
    // With no patterns, this folds and gathers the constants.
    (void)applyPatternsGreedily(getOperation(),
                                RewritePatternSet(&getContext()));
  }

  Option<bool> rewrite{
      *this, "test-winograd-conv2d",
      llvm::cl::desc("Rewrite convolutions with F(4,3) or F(2,5)")};
  Option<bool> decompose{*this, "test-decompose-winograd-ops",
                         llvm::cl::desc("Decompose the Winograd transforms")};
};

} // namespace

std::unique_ptr<Pass> createMarkedFusionPass() {
  return std::make_unique<MarkedFusionPass>();
}

std::unique_ptr<Pass> createWinogradPass() {
  return std::make_unique<WinogradPass>();
}

} // namespace tw
