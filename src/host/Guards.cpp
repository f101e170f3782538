#include "host/Guards.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "support/Types.h"

namespace tw {
namespace {

/// Upstream multiplies a buffer's extents with no regard to overflow.
void checkAllocationSize(memref::AllocOp op) {
  if (op.getDynamicSizes().empty())
    return;
  // An unsigned conversion makes a negative extent huge.
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto number = [&](double value) -> Value {
    return arith::ConstantOp::create(builder, builder.getF64FloatAttr(value));
  };
  double known = 1;
  for (int64_t extent : op.getType().getShape())
    known *= ShapedType::isDynamic(extent) ? 1 : extent;
  Value count = number(known);
  for (Value extent : op.getDynamicSizes())
    count = arith::MulFOp::create(
        builder, count,
        arith::UIToFPOp::create(
            builder, builder.getF64Type(),
            arith::IndexCastOp::create(builder, builder.getI64Type(), extent)));
  cf::AssertOp::create(
      builder,
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, count,
                            number(0x1p48)),
      "out of memory: a buffer's extents are too large, or negative");
}

void checkReshape(memref::ReshapeOp op) {
  if (!isa<MemRefType>(op.getSource().getType()) ||
      !isa<MemRefType>(op->getResultTypes().front()))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op->getNextNode());
  auto elements = [&](Value buffer) {
    Value count = arith::ConstantIndexOp::create(b, 1);
    for (int64_t i = 0; i < cast<MemRefType>(buffer.getType()).getRank(); ++i)
      count =
          arith::MulIOp::create(b, count, memref::DimOp::create(b, buffer, i));
    return count;
  };
  Value before = elements(op.getSource()), after = elements(op->getResult(0));
  cf::AssertOp::create(
      b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, before, after),
      "extents disagree: the reshape changes the number of elements");
}

void checkDivision(Operation *op) {
  bool isSigned = isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
                      arith::FloorDivSIOp, index::DivSOp, index::RemSOp,
                      index::CeilDivSOp, index::FloorDivSOp>(op);
  if (!isSigned && !isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp,
                        index::DivUOp, index::RemUOp, index::CeilDivUOp>(op))
    return;
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  if (APInt known; matchPattern(divisor, m_ConstantInt(&known)) &&
                   known.isStrictlyPositive())
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type element = getElementTypeOrSelf(divisor);
  unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();

  auto constant = [&](const APInt &value) -> Value {
    return arith::ConstantOp::create(
        b, inEveryLane(divisor.getType(), IntegerAttr::get(element, value)));
  };
  auto differs = [&](Value value, const APInt &other) -> Value {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, value,
                                 constant(other));
  };
  auto require = [&](Value holds, StringRef message) {
    if (!isa<VectorType>(divisor.getType())) {
      cf::AssertOp::create(b, holds, message);
      return;
    }
    // Lanes that a mask will drop hold anything, so these divide by one.
    Value safe = arith::SelectOp::create(b, holds, op->getOperand(1),
                                         constant(APInt(width, 1)));
    op->setOperand(1, safe);
  };
  require(differs(divisor, APInt::getZero(width)), "integer division by zero");
  if (!isSigned)
    return;
  Value isNotMinusOne = differs(divisor, APInt::getAllOnes(width));
  Value isNotLeast = differs(dividend, APInt::getSignedMinValue(width));
  require(arith::OrIOp::create(b, isNotMinusOne, isNotLeast),
          "integer division overflows");
}

/// Upstream compares only the low 32 bits.
void numberCases(scf::IndexSwitchOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value chosen = arith::ConstantIndexOp::create(b, -1);
  for (auto [number, value] : llvm::enumerate(op.getCases())) {
    Value matches =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, op.getArg(),
                              arith::ConstantIndexOp::create(b, value));
    chosen = arith::SelectOp::create(
        b, matches, arith::ConstantIndexOp::create(b, number), chosen);
  }
  op.getArgMutable().assign(chosen);
  op.setCases(llvm::to_vector(llvm::seq<int64_t>(op.getNumCases())));
}

} // namespace

void addGuards(ModuleOp module) {
  module.walk(checkAllocationSize);
  module.walk(checkReshape);
  module.walk(checkDivision);
  module.walk(numberCases);
}

} // namespace tw
