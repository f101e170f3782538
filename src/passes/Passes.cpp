#include "passes/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "passes/Advice.h"
#include "passes/VectorLoops.h"
#include "passes/WinogradProducts.h"
#include "script/Fusion.h"
#include "script/Model.h"
#include "script/Passes.h"
#include "script/WinogradDecompose.h"
#include "script/WinogradRewrite.h"

namespace tw {
namespace {

/// A pass that decides by the cost model.
template <typename Derived>
struct CostPass : PassWrapper<Derived, OperationPass<ModuleOp>> {
  using Base = PassWrapper<Derived, OperationPass<ModuleOp>>;
  CostPass() = default;
  CostPass(const CostPass &other) : Base(other) {}

  /// All that compiling a copy may build.
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<affine::AffineDialect, arith::ArithDialect,
                    bufferization::BufferizationDialect, cf::ControlFlowDialect,
                    func::FuncDialect, linalg::LinalgDialect, LLVM::LLVMDialect,
                    math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                    tensor::TensorDialect, vector::VectorDialect>();
  }

  void runOnOperation() override {
    CompileOptions options;
    options.cpu = cpu;
    options.threads = std::max(threads.getValue(), 1);
    llvm::Expected<Target> target =
        Target::describe("", options.cpu, options.threads);
    if (!target) {
      emitError(this->getOperation().getLoc(), toString(target.takeError()));
      return this->signalPassFailure();
    }
    static_cast<Derived *>(this)->run(options, *target);
  }

  Pass::Option<std::string> cpu{
      *this, "cpu",
      llvm::cl::desc("The CPU to decide for (default: this one)")};
  Pass::Option<int> threads{*this, "threads", llvm::cl::init(1),
                            llvm::cl::desc("The threads to decide for")};
};

/// Forgets the ops that fusion erases.
struct Survivors : RewriterBase::Listener {
  void notifyOperationErased(Operation *op) override { ops.erase(op); }
  DenseSet<Operation *> ops;
};

struct FuseAndTilePass : CostPass<FuseAndTilePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FuseAndTilePass)

  FuseAndTilePass() = default;
  FuseAndTilePass(const FuseAndTilePass &other) : CostPass(other) {}

  StringRef getArgument() const override { return "tilewright-fuse-and-tile"; }
  StringRef getDescription() const override {
    return "Fuse, tile and vectorise structured ops by Tilewright's cost model";
  }

  void run(const CompileOptions &options, const Target &target) {
    getOperation().walk([&](func::FuncOp function) {
      if (!function.getBody()
               .walk([](linalg::LinalgOp) { return WalkResult::interrupt(); })
               .wasInterrupted())
        return;
      llvm::Expected<std::vector<Group>> groups =
          adviseGroups(function, options);
      if (groups)
        fuse(*groups);
      else
        emitWarning(function.getLoc())
            << "nothing is fused here: " << toString(groups.takeError());
    });
    tidy();
    if (!vectors)
      return;
    IRRewriter rewriter(&getContext());
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [&](linalg::LinalgOp op) { vectorise(rewriter, op, target); });
    tidy();
  }

  void fuse(ArrayRef<Group> groups) {
    Survivors survivors;
    IRRewriter rewriter(&getContext(), &survivors);
    // Why a producer stays outside is of no use to who did not name it.
    ScopedDiagnosticHandler quiet(&getContext(), [](Diagnostic &diagnostic) {
      return success(diagnostic.getSeverity() == DiagnosticSeverity::Remark);
    });
    for (const Group &group : groups)
      survivors.ops.insert(group.root);
    for (const Group &group : llvm::reverse(groups)) {
      if (!survivors.ops.contains(group.root))
        continue;
      auto follow = [&](OpOperand &operand) {
        Operation *producer = operand.get().getDefiningOp();
        return worksOnBuffers(group.root) ||
               (producer &&
                (group.producers.contains(producer) || isTensorView(producer) ||
                 isa<linalg::FillOp>(producer)));
      };
      Tiling tiling{getAsIndexOpFoldResult(&getContext(), group.tileSizes),
                    threads > 1 ? Tiling::Form::Forall : Tiling::Form::For};
      // An op that cannot take these tiles is right as it is.
      consumeError(tileAndFuse(rewriter, group.root, tiling,
                               {.follow = follow, .cleanUp = true})
                       .takeError());
    }
  }

  void tidy() {
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(createCanonicalizerPass());
    passes.addPass(createCSEPass());
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }

  Option<bool> vectors{
      *this, "vectorize", llvm::cl::init(true),
      llvm::cl::desc("Rewrite the tiles as loops over vectors")};
};

struct ChooseWinogradPass : CostPass<ChooseWinogradPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ChooseWinogradPass)

  StringRef getArgument() const override {
    return "tilewright-choose-winograd";
  }
  StringRef getDescription() const override {
    return "Apply Winograd's algorithm where Tilewright's cost model says to";
  }

  void run(const CompileOptions &options, const Target &) {
    DenseSet<Operation *> usersOwn;
    getOperation().walk([&](Operation *op) {
      if (isWinogradTransform(op))
        usersOwn.insert(op);
    });
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](linalg::LinalgOp op) {
      if (auto variant = adviseWinograd(op, options))
        rewriteWithWinograd(rewriter, op, *variant);
    });
    SmallVector<linalg::WinogradOutputTransformOp> layers;
    getOperation().walk([&](linalg::WinogradOutputTransformOp op) {
      if (!usersOwn.contains(op))
        layers.push_back(op);
    });
    for (linalg::WinogradOutputTransformOp op : layers)
      fuseByRows(rewriter, op);
    getOperation().walk([&](Operation *op) {
      if (isWinogradTransform(op) && !usersOwn.contains(op))
        expandWinogradOp(rewriter, op);
    });
  }

  /// The transformed image is over twice as large, so it exists only for the
  /// few rows of tiles that give the product enough work.
  void fuseByRows(RewriterBase &rewriter,
                  linalg::WinogradOutputTransformOp op) {
    constexpr int64_t tilesPerProduct = 32;
    ArrayRef<int64_t> shape = op.getValueOperandType().getShape();
    int64_t perRow = ShapedType::isStaticShape(shape.slice(3, 2))
                         ? std::max<int64_t>(shape[3] * shape[4], 1)
                         : tilesPerProduct;
    auto follow = [&](OpOperand &operand) {
      return &operand != &op.getOutputMutable() &&
             !isa<linalg::WinogradInputTransformOp>(operand.getOwner()) &&
             !operand.get().getDefiningOp<linalg::WinogradFilterTransformOp>();
    };
    Tiling tiling{getAsIndexOpFoldResult(
                      &getContext(),
                      {0, 0, std::max<int64_t>(tilesPerProduct / perRow, 1)}),
                  threads > 1 ? Tiling::Form::Forall : Tiling::Form::For};
    consumeError(
        tileAndFuse(rewriter, op, tiling, {.follow = follow, .cleanUp = true})
            .takeError());
  }
};

} // namespace

void registerOwnPasses() {
  PassRegistration<FuseAndTilePass>();
  PassRegistration<ChooseWinogradPass>();
  registerPass(createMarkedFusionPass);
  registerPass(createWinogradPass);
}

} // namespace tw
