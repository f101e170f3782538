#include "backend/Prepare.h"
#include "analysis/Storage.h"
#include "backend/Deduplicate.h"
#include "backend/Expand.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "mlir/Transforms/RegionUtils.h"
#include "winograd/Decompose.h"
#include "llvm/Support/Regex.h"

namespace tw {
namespace {

constexpr StringLiteral acceptedDialects[] = {
    "affine",  "arith", "bufferization", "builtin", "cf",
    "complex", "func",  "index",         "linalg",  "math",
    "memref",  "scf",   "tensor",        "ub",      "vector"};

/// The functions of mlir-runner's support libraries that the runtime has.
bool isRunnerFunction(StringRef name) {
  return llvm::Regex("^(printMemref(Shape)?(B?F16|F32|F64|I8|I16|I32|I64|Ind)|"
                     "print(I64|U64|F32|F64|Open|Close|Comma|Newline|Flops)|"
                     "rtclock|nanoTime)$")
      .match(name);
}

bool isSupported(Type type) {
  if (auto vector = dyn_cast<VectorType>(type); vector && vector.isScalable())
    return false;
  if (auto vector = dyn_cast<VectorType>(type))
    if (auto integer = dyn_cast<IntegerType>(vector.getElementType());
        integer && !integer.isSignless() && integer.getWidth() % 8)
      return false;
  if (auto tensor = dyn_cast<RankedTensorType>(type);
      tensor && tensor.getEncoding())
    return false;
  if (auto shaped = dyn_cast<ShapedType>(type))
    return isSupported(shaped.getElementType());
  return !isa<FloatType>(type) ||
         isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

LogicalResult check(Operation *op) {
  if (!llvm::is_contained(acceptedDialects,
                          op->getName().getDialectNamespace()))
    return emitError(op->getLoc())
           << "cannot compile '" << op->getName() << "': the '"
           << op->getName().getDialectNamespace()
           << "' dialect is not supported";
  if (isa<vector::VectorScaleOp>(op))
    return emitError(op->getLoc()) << "cannot compile 'vector.vscale': "
                                      "scalable sizes are not supported";
  if (auto cast = dyn_cast<vector::TypeCastOp>(op))
    if (Type element = cast.getMemRefType().getElementType();
        element.isInteger() && element.getIntOrFloatBitWidth() % 8)
      return emitError(op->getLoc())
             << "cannot compile 'vector.type_cast' of " << element
             << ": buffers give it whole bytes, and vectors do not";
  for (Type type : op->getResultTypes())
    if (!isSupported(type))
      return emitError(op->getLoc())
             << "cannot compile '" << op->getName() << "': the type " << type
             << " is not supported";
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (auto resource =
            dyn_cast<DenseResourceElementsAttr>(constant.getValue());
        resource && !resource.getRawHandle().getBlob())
      return emitError(op->getLoc()) << "the file has no data for the weights '"
                                     << resource.getRawHandle().getKey() << "'";
  StringRef callee;
  if (auto call = dyn_cast<func::CallOp>(op))
    callee = call.getCallee();
  else if (auto reference = dyn_cast<func::ConstantOp>(op))
    callee = reference.getValue();
  auto module = op->getParentOfType<ModuleOp>();
  if (!callee.empty() &&
      module.lookupSymbol<func::FuncOp>(callee).isExternal() &&
      !isRunnerFunction(callee))
    return emitError(op->getLoc())
           << "call to the undefined function '" << callee << "'";
  if (auto global = dyn_cast<memref::GlobalOp>(op);
      global && global.isExternal())
    return emitError(op->getLoc())
           << "the global '" << global.getSymName() << "' is undefined";
  return success();
}

/// A tensor made from a buffer is its contents at that moment, whatever is
/// written there later.
void takeSnapshot(bufferization::ToTensorOp op) {
  auto type = dyn_cast<MemRefType>(op.getBuffer().getType());
  if (!type)
    return;
  OpBuilder builder(op);
  Value copy = memref::AllocOp::create(
      builder, op.getLoc(),
      memref::getMixedSizes(builder, op.getLoc(), op.getBuffer()),
      type.getElementType());
  memref::CopyOp::create(builder, op.getLoc(), op.getBuffer(), copy);
  op.getBufferMutable().assign(copy);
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
  llvm::SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  if (areValuesDefinedAbove(used, outer->getRegion(0)))
    op->moveBefore(outer);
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
  if (failed(prune.run(module)) ||
      module
          .walk<WalkOrder::PreOrder>(
              [](Operation *op) { return WalkResult(check(op)); })
          .wasInterrupted())
    return failure();

  dropMemorySpaces(module);
  module.walk(hoistFromBody);
  PassManager inliner(module.getContext());
  inliner.enableVerifier(false);
  inliner.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  inliner.addPass(createConvertElementwiseToLinalgPass());
  if (failed(inliner.run(module)))
    return failure();
  deduplicate(module);
  if (failed(decomposeWinogradOps(module)) || failed(renameSymbols(module)))
    return failure();
  expandOps(module);
  module.walk(moveToHeap);
  module.walk(takeSnapshots);
  return entry;
}

} // namespace tw
