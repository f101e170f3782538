#include "codegen/Arithmetic.h"
#include "codegen/VectorMath.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

using namespace arith;

/// x86 has no instruction that both passes on NaN and orders the zeros.
Value emitExtremum(Emitter &e, Expr node, Value a, Value b) {
  bool isMaximum = node->is<MaximumFOp>();
  Type type = a.getType();
  Type bits =
      shapedLike(type, e.builder.getIntegerType(
                           getElementTypeOrSelf(type).getIntOrFloatBitWidth()));
  auto pick = [&](Value x, Value y) -> Value {
    Value wins = e.create<CmpFOp>(
        isMaximum ? CmpFPredicate::OGT : CmpFPredicate::OLT, x, y);
    return e.create<BitcastOp>(bits, e.create<SelectOp>(wins, x, y));
  };
  // One of the two picks is any NaN, and further bits leave it one.
  if (!isMaximum)
    return e.create<BitcastOp>(type, e.create<OrIOp>(pick(a, b), pick(b, a)));
  Value ordered = node->hint == ExprNode::EitherZero
                      ? pick(a, b)
                      : e.create<AndIOp>(pick(a, b), pick(b, a));
  Value nan =
      e.create<ExtSIOp>(bits, e.create<CmpFOp>(CmpFPredicate::UNO, a, b));
  return e.create<BitcastOp>(type, e.create<OrIOp>(ordered, nan));
}

/// A division that would trap has no defined result, and idle lanes hold
/// anything, so it divides by one instead.
Value safeDivisor(Emitter &e, Expr node, Value dividend, Value divisor) {
  Type type = divisor.getType();
  unsigned width =
      node->type.isIndex() ? 64 : node->type.getIntOrFloatBitWidth();
  auto number = [&](const APInt &value) {
    return splat(e, type, IntegerAttr::get(node->type, value));
  };
  auto equals = [&](Value value, const APInt &other) {
    return e.create<CmpIOp>(CmpIPredicate::eq, value, number(other));
  };
  Value traps = equals(divisor, APInt::getZero(width));
  if (node->is<DivSIOp, RemSIOp, CeilDivSIOp, FloorDivSIOp>())
    traps = e.create<OrIOp>(
        traps,
        e.create<AndIOp>(equals(divisor, APInt::getAllOnes(width)),
                         equals(dividend, APInt::getSignedMinValue(width))));
  return e.create<SelectOp>(traps, number(APInt(width, 1)), divisor);
}

Value emitPlain(Emitter &e, const Target &target, Expr node, Type type,
                Values operands) {
  bool hasConstant = llvm::any_of(
      node->operands, [](Expr x) { return x->kind == ExprNode::Constant; });
  if (target.isX86 && node->is<MaximumFOp, MinimumFOp>() && !hasConstant)
    return emitExtremum(e, node, operands[0], operands[1]);
  if (Value result = emitMathFunction(e, target.hasFma, node, operands))
    return result;
  if (node->is<DivSIOp, DivUIOp, RemSIOp, RemUIOp, CeilDivSIOp, CeilDivUIOp,
               FloorDivSIOp>())
    operands[1] = safeDivisor(e, node, operands[0], operands[1]);

  auto contract = FastMathFlags::contract;
  if (node->hint == ExprNode::MayRoundTwice)
    return e.create<AddFOp>(
        e.create<MulFOp>(operands[0], operands[1], contract), operands[2],
        contract);
  OperationState state(e.builder.getLoc(), *node->op, operands, type);
  if (node->attributes)
    state.addAttributes(node->attributes.getValue());
  if (node->is<AddFOp, SubFOp, MulFOp>())
    state.addAttribute("fastmath",
                       FastMathFlagsAttr::get(type.getContext(), contract));
  return e.builder.create(state)->getResult(0);
}

} // namespace

Value splat(Emitter &emitter, Type type, TypedAttr element) {
  return emitter.constant(inEveryLane(type, element));
}

Value anyLane(Emitter &e, Value mask) {
  auto vector = dyn_cast<VectorType>(mask.getType());
  if (!vector)
    return mask;
  Type bits = e.builder.getIntegerType(vector.getNumElements());
  return e.create<CmpIOp>(CmpIPredicate::ne,
                          e.create<LLVM::BitcastOp>(bits, mask),
                          e.constant(e.builder.getZeroAttr(bits)));
}

Value emitOp(Emitter &e, const Target &target, Expr node, ValueRange given) {
  Values operands = given;
  Type type = shapedLike(operands[0].getType(), node->type);
  bool isNarrow =
      isa<FloatType>(node->type) && node->type.getIntOrFloatBitWidth() < 32;
  if (!isNarrow || (node->op->getDialectNamespace() != "math" &&
                    !node->is<MaximumFOp, MinimumFOp, RemFOp>()))
    return emitPlain(e, target, node, type, operands);
  Type wide = shapedLike(type, e.builder.getF32Type());
  for (Value &operand : operands)
    if (operand.getType() == type)
      operand = e.create<ExtFOp>(wide, operand);
  return e.create<TruncFOp>(type, emitPlain(e, target, node, wide, operands));
}

} // namespace tw
