#include "operators/Module.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Verifier.h"

namespace tw::ops {
namespace {

/// Builders leave behind what folding made needless.
void eraseUnused(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        eraseUnused(inner);
  }
}

} // namespace

OwningOpRef<ModuleOp>
buildModule(Location location,
            function_ref<LogicalResult(Builder &, func::FuncOp)> write) {
  MLIRContext *context = location.getContext();
  context->loadDialect<
      affine::AffineDialect, bufferization::BufferizationDialect,
      cf::ControlFlowDialect, func::FuncDialect, linalg::LinalgDialect,
      math::MathDialect, scf::SCFDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  auto function = func::FuncOp::create(location, "main",
                                       FunctionType::get(context, {}, {}));
  module->push_back(function);
  Builder b(*function.addEntryBlock(), location);
  try {
    if (failed(write(b, function)))
      return nullptr;
  } catch (const Refusal &refusal) {
    emitError(b.location) << b.subject << (b.subject.empty() ? "" : ": ")
                          << refusal.cause;
    return nullptr;
  }
  eraseUnused(function.front());
  return failed(verify(*module)) ? nullptr : std::move(module);
}

ElementsAttr borrowElements(RankedTensorType type, StringRef bytes,
                            std::shared_ptr<const void> owner, size_t number) {
  constexpr size_t largestCopied = 256;
  ArrayRef<char> data(bytes.data(), bytes.size());
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(
        type, ArrayRef<bool>(SmallVector<bool>(data.begin(), data.end())));
  if (data.size() <= largestCopied)
    return DenseElementsAttr::getFromRawBuffer(type, data);
  // The alignment is for copies. The engine assumes none.
  return DenseResourceElementsAttr::get(
      type, "weights_" + std::to_string(number),
      AsmResourceBlob(
          data, alignof(uint64_t),
          [owner = std::move(owner)](void *, size_t, size_t) {},
          /*dataIsMutable=*/false));
}

} // namespace tw::ops
