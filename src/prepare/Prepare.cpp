#include "prepare/Prepare.h"
#include "analysis/Constness.h"
#include "analysis/Storage.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "mlir/Transforms/RegionUtils.h"
#include "prepare/ConstantOperands.h"
#include "prepare/Deduplicate.h"
#include "prepare/Expand.h"
#include "prepare/Inline.h"
#include "prepare/Supported.h"
#include "prepare/TransposedConvolutions.h"
#include "script/WinogradDecompose.h"
#include "support/Ops.h"

namespace tw {
namespace {

/// A tensor made from a buffer is its contents at that moment, whatever is
/// written there later.
void takeSnapshot(bufferization::ToTensorOp op) {
  if (!isa<MemRefType>(op.getBuffer().getType()))
    return;
  OpBuilder builder(op);
  op.getBufferMutable().assign(denseCopy(builder, op.getLoc(), op.getBuffer()));
  op.setRestrict(true);
  op.setWritable(true);
}

/// Spares the copy where the tensor is the only one made from a buffer that
/// stays as it is.
void takeSnapshots(func::FuncOp function) {
  SmallVector<bufferization::ToTensorOp> conversions;
  function.walk(
      [&](bufferization::ToTensorOp op) { conversions.push_back(op); });
  if (conversions.empty())
    return;
  Symbols symbols;
  Storage storage(symbols);
  ByStorage<Operation *> writers(storage);
  function.getBody().walk([&](Operation *op) {
    for (Effect effect : storage.ownEffectsOf(op))
      if (effect.writes)
        writers.at(effect.buffer).push_back(op);
  });
  auto isBefore = [&](Operation *writer, Operation *op) {
    Block &entry = function.front();
    Operation *first = entry.findAncestorOpInBlock(*writer),
              *second = entry.findAncestorOpInBlock(*op);
    return first && (!second || first->isBeforeInBlock(second));
  };
  llvm::erase_if(conversions, [&](bufferization::ToTensorOp op) {
    return op.getRestrict() && llvm::all_of(writers.near(op.getBuffer()),
                                            [&](Operation *const *writer) {
                                              return isBefore(*writer, op);
                                            });
  });
  llvm::for_each(conversions, takeSnapshot);
}

/// The stack is small, and an inlined callee's part of it would last for the
/// whole call.
void moveToHeap(memref::AllocaOp op) {
  constexpr int64_t maxStackElements = 256;
  auto function = op->getParentOfType<func::FuncOp>();
  if (op.getType().hasStaticShape() &&
      op.getType().getNumElements() <= maxStackElements &&
      op->getBlock() == &function.front())
    return;
  OpBuilder builder(op);
  op.replaceAllUsesWith(
      memref::AllocOp::create(builder, op.getLoc(), op.getType(),
                              op.getDynamicSizes(), op.getSymbolOperands(),
                              op.getAlignmentAttr())
          .getResult());
  op.erase();
}

/// Fusing a producer that a body reads with `tensor.extract` puts it inside
/// that body, where it would run once for each element.
void hoistFromBody(linalg::LinalgOp op) {
  auto outer = op->getParentOfType<linalg::LinalgOp>();
  if (!outer || op->getParentOp() != outer || !isMemoryEffectFree(op))
    return;
  if (areValuesDefinedAbove(valuesUsedBy(op), outer->getRegion(0)))
    op->moveBefore(outer);
}

/// Only `scf` loops can be bufferized.
bool hasAffineLoopOnTensors(ModuleOp module) {
  return anyOp(module, [](Operation *op) {
    return isa<affine::AffineForOp, affine::AffineIfOp>(op) &&
           llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
  });
}

/// A CPU has one memory.
void dropMemorySpaces(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> Type {
    return MemRefType::Builder(type).setMemorySpace({});
  });
  replacer.addReplacement([](UnrankedMemRefType type) -> Type {
    return UnrankedMemRefType::get(type.getElementType(), Attribute());
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  module.walk(
      [](bufferization::AllocTensorOp op) { op.removeMemorySpaceAttr(); });
}

/// No name of the program's can then clash with libc's or the runtime's.
LogicalResult renameSymbols(ModuleOp module) {
  SymbolTable table(module);
  for (auto symbol : llvm::to_vector(module.getOps<SymbolOpInterface>())) {
    symbol->removeAttr("llvm.emit_c_interface");
    auto function = dyn_cast<func::FuncOp>(*symbol);
    if (function && function.isExternal()) {
      for (unsigned argument = 0; argument < function.getNumArguments();
           ++argument)
        if (isa<TensorType, BaseMemRefType>(
                function.getArgumentTypes()[argument]))
          function.setArgAttr(argument, "bufferization.access",
                              StringAttr::get(module.getContext(), "read"));
      continue;
    }
    std::string name = "user." + symbol.getName().str();
    while (table.lookup(name))
      name += "_";
    if (failed(table.rename(symbol, name)))
      return failure();
  }
  return success();
}

} // namespace

FailureOr<func::FuncOp> prepareProgram(func::FuncOp original) {
  auto module = original->getParentOfType<ModuleOp>();
  if (original.isExternal())
    return emitError(original.getLoc())
           << "the entry '" << original.getSymName() << "' has no body";
  func::FuncOp entry = original;
  if (!SymbolTable::symbolKnownUseEmpty(original, module)) {
    entry = original.clone();
    SymbolTable(module).insert(entry);
  }
  for (Operation &op : llvm::make_early_inc_range(*module.getBody())) {
    if (isa<ModuleOp>(op))
      op.erase();
    else if (auto symbol = dyn_cast<SymbolOpInterface>(op))
      symbol.setPrivate();
  }
  entry.setPublic();
  module->setDiscardableAttrs(ArrayRef<NamedAttribute>());

  PassManager prune(module.getContext());
  prune.enableVerifier(false);
  prune.addPass(createSymbolDCEPass());
  if (failed(prune.run(module)) || failed(checkSupported(module)))
    return failure();

  dropMemorySpaces(module);
  module.walk(hoistFromBody);
  expandTensorOps(module);
  PassManager structure(module.getContext());
  structure.enableVerifier(false);
  structure.addPass(createConvertElementwiseToLinalgPass());
  if (hasAffineLoopOnTensors(module))
    structure.addPass(createLowerAffinePass());
  if (failed(inlineCalls(module)) || failed(structure.run(module)))
    return failure();
  deduplicate(module);
  forwardConstantOperands(module);
  if (failed(prune.run(module)))
    return failure();
  if (failed(decomposeWinogradOps(module, /*keepPlain=*/true)) ||
      failed(renameSymbols(module)))
    return failure();
  splitTransposedConvolutions(module);

  if (failed(expandArithmetic(module)))
    return failure();
  module.walk(moveToHeap);
  module.walk(takeSnapshots);
  return entry;
}

} // namespace tw
