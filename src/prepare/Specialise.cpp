#include "prepare/Specialise.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "prepare/Inline.h"
#include "support/Array.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {

LogicalResult specialise(func::FuncOp entry,
                         ArrayRef<std::vector<int64_t>> shapes) {
  if (entry.isExternal() || shapes.size() != entry.getNumArguments())
    return emitError(entry.getLoc())
           << shapes.size() << " shapes do not fit the arguments of '"
           << entry.getSymName() << "'";

  auto builder = OpBuilder::atBlockBegin(&entry.front());
  for (auto [argument, shape] : llvm::zip(entry.getArguments(), shapes)) {
    auto type = dyn_cast<ShapedType>(argument.getType());
    if (!type || type.hasStaticShape())
      continue;
    if (llvm::any_of(shape, [](int64_t extent) { return extent < 0; }) ||
        failed(verifyCompatibleShape(type.getShape(), shape)))
      return emitError(entry.getLoc())
             << "argument " << argument.getArgNumber() << " is " << type
             << ", not of shape " << formatShape(shape);
    argument.setType(type.clone(shape));
    Location loc = argument.getLoc();
    Operation *cast =
        isa<TensorType>(type)
            ? tensor::CastOp::create(builder, loc, type, argument)
                  .getOperation()
            : memref::CastOp::create(builder, loc, type, argument);
    argument.replaceAllUsesExcept(cast->getResult(0), cast);
  }
  entry.setType(builder.getFunctionType(entry.front().getArgumentTypes(),
                                        entry.getResultTypes()));

  // The inliner would drop a private entry that nothing calls.
  entry.setPublic();
  PassManager passes(entry.getContext());

  passes.addPass(createCanonicalizerPass());
  auto module = entry->getParentOfType<ModuleOp>();
  if (failed(inlineCalls(module)) || failed(passes.run(module)))
    return failure();

  auto exit = dyn_cast<func::ReturnOp>(entry.front().getTerminator());
  if (!exit || !entry.getBody().hasOneBlock())
    return success();
  for (OpOperand &result : exit->getOpOperands())
    if (auto cast = result.get().getDefiningOp<tensor::CastOp>();
        cast && tensor::canFoldIntoConsumerOp(cast))
      result.set(cast.getSource());
  entry.setType(builder.getFunctionType(entry.getArgumentTypes(),
                                        exit.getOperandTypes()));
  return success();
}

void assertExtents(func::FuncOp entry, ArrayRef<std::vector<Bounds>> ranges) {
  using enum arith::CmpIPredicate;
  auto b = ImplicitLocOpBuilder::atBlockBegin(entry.getLoc(), &entry.front());
  for (auto [argument, shape] : llvm::zip_equal(entry.getArguments(), ranges))
    for (auto [dimension, range] : llvm::enumerate(shape)) {
      if (!cast<ShapedType>(argument.getType()).isDynamicDim(dimension) ||
          range.high >= Bounds::infinity)
        continue;
      std::string message = llvm::formatv(
          "extent {0} of argument {1} must be {2}{3}, the size that the code "
          "was made for",
          dimension, argument.getArgNumber(),
          range.low == range.high ? "" : std::to_string(range.low) + " to ",
          range.high);
      Value extent =
          linalg::createOrFoldDimOp(b, b.getLoc(), argument, dimension);
      for (auto [predicate, limit] :
           {std::pair(sge, range.low), {sle, range.high}})
        cf::AssertOp::create(
            b,
            arith::CmpIOp::create(b, predicate, extent,
                                  arith::ConstantIndexOp::create(b, limit)),
            message);
    }
}

} // namespace tw
