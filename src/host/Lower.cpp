#include "host/Lower.h"
#include "codegen/Runtime.h"
#include "host/Guards.h"
#include "host/LowerReshapes.h"
#include "host/LowerTransfers.h"
#include "host/NarrowVectors.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"
#include "support/Diagnostics.h"
#include "support/Ops.h"

namespace tw {
namespace {

/// Upstream's passes leave these ops alone.
void lowerScans(ModuleOp module) {
  SmallVector<Operation *> scans;
  module.walk([&](vector::ScanOp op) { scans.push_back(op); });
  RewritePatternSet patterns(module.getContext());
  vector::populateVectorScanLoweringPatterns(patterns);
  if (!scans.empty())
    (void)applyOpPatternsGreedily(scans, std::move(patterns));
}

/// Upstream computes these two as their names say, which loses small arguments.
void leaveToLibm(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<math::ExpM1Op, math::Log1pOp>(op))
      ops.push_back(op);
  });
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  if (!ops.empty())
    (void)applyOpPatternsGreedily(
        ops, std::move(patterns),
        GreedyRewriteConfig().setStrictness(
            GreedyRewriteStrictness::ExistingAndNewOps));
}

/// A failed assertion ends the call, and leaves the host running.
void lowerAsserts(ModuleOp module) {
  module.walk([&](cf::AssertOp op) {
    OpBuilder builder(op);
    auto branch = scf::IfOp::create(builder, op.getLoc(), op.getArg(),
                                    /*withElseRegion=*/true);
    builder.setInsertionPointToStart(branch.elseBlock());
    emitFailure(builder, op.getLoc(), module,
                withPlace(op.getLoc(), op.getMsg()));
    op.erase();
  });
}

/// A vector or a wide integer that is a buffer's element may lie in any view of
/// other elements, so it has none of its type's alignment.
void dropAlignments(ModuleOp module) {
  auto drop = [](auto access, Type type) {
    bool isWord = isa<LLVM::LLVMPointerType>(type) ||
                  (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
    if (!isWord && !access.getAlignment())
      access.setAlignment(1);
  };
  module.walk([&](LLVM::LoadOp op) { drop(op, op.getType()); });
  module.walk([&](LLVM::StoreOp op) { drop(op, op.getValue().getType()); });
}

/// Takes arithmetic and structured control flow. Each pass costs a walk over
/// every op, so those that are seldom needed are added only if they are.
void addScalarLowering(PassManager &passes, ModuleOp module, bool isKernel) {
  if (!isKernel || holds<math::IPowIOp, math::FPowIOp>(module)) {
    ConvertMathToFuncsOptions options;
    options.minWidthOfFPowIExponent = 1;
    passes.addPass(createConvertMathToFuncs(options));
  }
  if (!isKernel ||
      holds<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
          module)) {
    // This goes first, as the expansions of maxima take -0 and 0 for equal.
    passes.addPass(createArithToLLVMConversionPass());
    passes.addPass(arith::createArithExpandOpsPass());
  }
  passes.addPass(createSCFToControlFlowPass());
}

LogicalResult finish(ModuleOp module, bool isKernel = false) {
  auto remains = [&]() -> Operation * {
    Operation *found = nullptr;
    module.walk([&](Operation *op) {
      bool isDone =
          op == module || op->getName().getDialectNamespace() == "llvm";
      if (!isDone && (!found || isa<UnrealizedConversionCastOp>(found)))
        found = op;
    });
    return found;
  };
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createConvertToLLVMPass({.allowPatternRollback = !isKernel}));
  passes.addPass(createReconcileUnrealizedCastsPass());
  if (failed(passes.run(module)))
    return failure();
  if (!remains())
    return success();
  PassManager library(module.getContext());
  library.addPass(createConvertMathToLibmPass());
  library.addPass(createConvertVectorToLLVMPass());
  library.addPass(createConvertToLLVMPass());
  library.addPass(createReconcileUnrealizedCastsPass());
  if (failed(library.run(module)))
    return failure();
  if (Operation *op = remains())
    return emitError(op->getLoc()) << "cannot compile '" << op->getName()
                                   << "' on " << op->getOperandTypes();
  return success();
}

} // namespace

LogicalResult lowerHost(ModuleOp module) {
  // The steps that follow know accesses and divisions only in their plain form.
  PassManager plain(module.getContext());
  plain.addPass(createLowerAffinePass());
  if (failed(plain.run(module)))
    return failure();
  lowerTransfers(module);
  widenNarrowAccesses(module);
  addGuards(module);
  lowerAsserts(module);

  lowerReshapes(module);
  lowerScans(module);
  leaveToLibm(module);
  PassManager passes(module.getContext());
  passes.addPass(bufferization::createLowerDeallocationsPass());
  passes.addPass(createConvertBufferizationToMemRefPass());
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(createForallToForLoopPass());

  passes.addNestedPass<func::FuncOp>(
      vector::createLowerVectorMultiReductionPass());
  passes.addPass(createConvertVectorToSCFPass(
      VectorTransferToSCFOptions().enableFullUnroll()));
  passes.addPass(memref::createExpandOpsPass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(affine::createAffineExpandIndexOpsPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createConvertVectorToLLVMPass());
  addScalarLowering(passes, module, /*isKernel=*/false);
  FinalizeMemRefToLLVMConversionPassOptions memory;
  memory.useGenericFunctions = true;
  passes.addPass(createFinalizeMemRefToLLVMConversionPass(memory));
  if (failed(passes.run(module)) || failed(finish(module)))
    return failure();
  dropAlignments(module);
  return success();
}

LogicalResult lowerKernel(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  addScalarLowering(passes, module, /*isKernel=*/true);
  return failure(failed(passes.run(module)) ||
                 failed(finish(module, /*isKernel=*/true)));
}

} // namespace tw
