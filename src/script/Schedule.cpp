#include "script/Schedule.h"
#include "mlir/Dialect/Affine/TransformOps/AffineTransformOps.h"
#include "mlir/Dialect/Bufferization/TransformOps/BufferizationTransformOps.h"
#include "mlir/Dialect/Func/TransformOps/FuncTransformOps.h"
#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/MemRef/TransformOps/MemRefTransformOps.h"
#include "mlir/Dialect/SCF/TransformOps/SCFTransformOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/TransformOps/TensorTransformOps.h"
#include "mlir/Dialect/Transform/DebugExtension/DebugExtension.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/Dialect/Transform/LoopExtension/LoopExtension.h"
#include "mlir/Dialect/Transform/PDLExtension/PDLExtension.h"
#include "mlir/Dialect/Transform/Transforms/TransformInterpreterUtils.h"
#include "mlir/Dialect/Transform/TuneExtension/TuneExtension.h"
#include "mlir/Dialect/Vector/TransformOps/VectorTransformOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/StringSet.h"
#include <mutex>

namespace tw {
namespace {

constexpr StringLiteral entryName =
    transform::TransformDialect::kTransformEntryPointSymbolName;

/// The transform ops that are directly inside `root` or a module nested in it.
void collectScripts(ModuleOp root, SmallVectorImpl<Operation *> &scripts) {
  for (Operation &op : root.getOps()) {
    if (auto nested = dyn_cast<ModuleOp>(op))
      collectScripts(nested, scripts);
    else if (isa_and_nonnull<transform::TransformDialect>(op.getDialect()))
      scripts.push_back(&op);
  }
}

SmallVector<transform::NamedSequenceOp> entryPoints(ModuleOp root) {
  SmallVector<Operation *> scripts;
  collectScripts(root, scripts);
  SmallVector<transform::NamedSequenceOp> entries;
  for (Operation *op : scripts)
    if (auto sequence = dyn_cast<transform::NamedSequenceOp>(op);
        sequence && sequence.getSymName() == entryName)
      entries.push_back(sequence);
  return entries;
}

/// A script that ends by decomposing Winograd's transforms does so because
/// stock MLIR cannot lower them. Graphs can, and far better than loops of small
/// matmuls, so those steps only check what they are given.
void keepWinogradOps(transform::NamedSequenceOp entry) {
  StringRef names[] = {linalg::WinogradFilterTransformOp::getOperationName(),
                       linalg::WinogradInputTransformOp::getOperationName(),
                       linalg::WinogradOutputTransformOp::getOperationName()};
  // What a later step finds must not depend on the earlier decompositions.
  llvm::StringSet<> matchedLater;
  for (Operation &op : llvm::make_early_inc_range(
           llvm::drop_begin(llvm::reverse(entry.getBody().front())))) {
    if (auto match = dyn_cast<transform::MatchOp>(op)) {
      if (!match.getOps() ||
          !llvm::all_of(match.getOps()->getAsValueRange<StringAttr>(),
                        [&](StringRef name) {
                          return llvm::is_contained(names, name) &&
                                 matchedLater.insert(name).second;
                        }))
        return;
    } else if (isa<transform::DecomposeWinogradOp>(op) && op.use_empty()) {
      OpBuilder builder(&op);
      Value targets = op.getOperand(0);
      auto each = transform::ForeachOp::create(
          builder, op.getLoc(), TypeRange(), ValueRange(targets), false);
      Block *body = builder.createBlock(&each.getBody(), {}, targets.getType(),
                                        op.getLoc());
      transform::MatchOperationNameOp::create(builder, op.getLoc(),
                                              body->getArgument(0),
                                              builder.getStrArrayAttr(names));
      transform::YieldOp::create(builder, op.getLoc());
      op.erase();
    } else if (!isa<transform::TileUsingForOp, transform::TileUsingForallOp>(
                   op)) {
      return;
    }
  }
}

/// A fused producer may survive only because a loop bound asks for its extent.
void resolveExtents(ModuleOp payload) {
  SmallVector<Operation *> queries;
  payload.walk([&](tensor::DimOp op) { queries.push_back(op); });
  RewritePatternSet patterns(payload.getContext());
  tensor::DimOp::getCanonicalizationPatterns(patterns, payload.getContext());
  (void)applyOpPatternsGreedily(queries, std::move(patterns));
  payload.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() != 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace

void registerTransforms(DialectRegistry &registry, Wording wording) {
  registry.insert<transform::TransformDialect>();
  affine::registerTransformDialectExtension(registry);
  bufferization::registerTransformDialectExtension(registry);
  func::registerTransformDialectExtension(registry);
  memref::registerTransformDialectExtension(registry);
  scf::registerTransformDialectExtension(registry);
  tensor::registerTransformDialectExtension(registry);
  vector::registerTransformDialectExtension(registry);
  transform::registerDebugExtension(registry);
  transform::registerLoopExtension(registry);
  transform::registerPDLExtension(registry);
  transform::registerTuneExtension(registry);
  takeOverTransformOps(registry, wording);
}

void eraseScripts(ModuleOp root) {
  SmallVector<Operation *> scripts;
  collectScripts(root, scripts);
  for (Operation *op : llvm::reverse(scripts)) {
    do {
      Operation *parent = op->getParentOp();
      op->dropAllUses();
      op->erase();
      op = parent;
    } while (op != root && cast<ModuleOp>(op).getBody()->empty());
  }
}

LogicalResult applySchedules(ModuleOp payload, ModuleOp external) {
  SmallVector<transform::NamedSequenceOp> entries = entryPoints(payload);
  if (external) {
    SmallVector<transform::NamedSequenceOp> given = entryPoints(external);
    if (given.empty())
      return emitError(external.getLoc())
             << "the schedule has no 'transform.named_sequence @" << entryName
             << "'";
    entries.append(given);
  }
  for (transform::NamedSequenceOp entry : entries) {
    if (entry.isExternal() || entry.getNumArguments() != 1)
      return emitError(entry.getLoc())
             << "'@" << entryName
             << "' needs a body and one argument, the program";
    // Only for a script that may name one, as this takes milliseconds.
    static std::once_flag hasPasses;
    std::call_once(hasPasses, registerAllPasses);
    keepWinogradOps(entry);
    if (failed(transform::applyTransformNamedSequence(
            payload, entry, /*transformModule=*/{}, /*options=*/{})))
      return failure();
  }
  eraseScripts(payload);
  if (entries.empty())
    return success();
  if (failed(verify(payload)))
    return failure();
  resolveExtents(payload);
  return success();
}

} // namespace tw
