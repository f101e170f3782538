#include "backend/Expand.h"
#include "codegen/Arithmetic.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tw {
namespace {

/// The position in the whole tensor, of `rank`, that `indices` gives to the
/// element at `point` of a gather's result or a scatter's source.
SmallVector<Value> indexedPosition(OpBuilder &builder, Location loc,
                                   TypedValue<RankedTensorType> indices,
                                   ArrayRef<int64_t> indexed, int64_t rank,
                                   ValueRange point) {
  int64_t leading = indices.getType().getRank() - 1, next = leading;
  bool keepsUnits = int64_t(point.size()) == leading + rank;
  SmallVector<Value> position;
  for (int64_t dimension = 0; dimension < rank; ++dimension) {
    const int64_t *found = llvm::find(indexed, dimension);
    if (found == indexed.end()) {
      position.push_back(point[next++]);
      continue;
    }
    SmallVector<Value> entry = point.take_front(leading);
    entry.push_back(
        arith::ConstantIndexOp::create(builder, loc, found - indexed.begin()));
    position.push_back(getValueOrCreateCastToIndexLike(
        builder, loc, builder.getIndexType(),
        tensor::ExtractOp::create(builder, loc, indices, entry)));
    next += keepsUnits;
  }
  return position;
}

Value expand(OpBuilder &builder, tensor::GatherOp op) {
  Location loc = op.getLoc();
  int64_t rank = op.getSource().getType().getRank();
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, loc, op.getIndices());
  sizes.pop_back();
  bool keepsUnits = op.getType().getRank() == int64_t(sizes.size()) + rank;
  for (int64_t dimension = 0; dimension < rank; ++dimension)
    if (!llvm::is_contained(op.getGatherDims(), dimension))
      sizes.push_back(
          tensor::getMixedSize(builder, loc, op.getSource(), dimension));
    else if (keepsUnits)
      sizes.push_back(builder.getIndexAttr(1));
  SmallVector<Value> dynamic;
  for (auto [dimension, size] : llvm::enumerate(sizes))
    if (op.getType().isDynamicDim(dimension))
      dynamic.push_back(getValueOrCreateConstantIndexOp(builder, loc, size));
  return tensor::GenerateOp::create(
      builder, loc, op.getType(), dynamic,
      [&](OpBuilder &body, Location, ValueRange point) {
        tensor::YieldOp::create(
            body, loc,
            tensor::ExtractOp::create(
                body, loc, op.getSource(),
                indexedPosition(body, loc, op.getIndices(), op.getGatherDims(),
                                rank, point))
                .getResult());
      });
}

Value expand(OpBuilder &builder, tensor::ScatterOp op) {
  Location loc = op.getLoc();
  SmallVector<Value> ends = getValueOrCreateConstantIndexOp(
      builder, loc, tensor::getMixedSizes(builder, loc, op.getSource()));
  auto each = [&](int64_t value) {
    return SmallVector<Value>(
        ends.size(), arith::ConstantIndexOp::create(builder, loc, value));
  };
  auto insert = [&](OpBuilder &body, Location, ValueRange point,
                    ValueRange whole) -> scf::ValueVector {
    Value element = tensor::ExtractOp::create(body, loc, op.getSource(), point);
    return {tensor::InsertOp::create(
        body, loc, element, whole[0],
        indexedPosition(body, loc, op.getIndices(), op.getScatterDims(),
                        op.getType().getRank(), point))};
  };
  return scf::buildLoopNest(builder, loc, each(0), ends, each(1),
                            ValueRange(op.getDest()), insert)
      .results[0];
}

Value expand(OpBuilder &builder, tensor::BitcastOp op) {
  auto source = dyn_cast<RankedTensorType>(op.getSource().getType());
  if (!source || source.clone(op.getType().getElementType()) != op.getType())
    return nullptr;
  Location loc = op.getLoc();
  // arith knows only signless integers, which have the same bits.
  auto signless = [&](Type type) -> Type {
    return type.isInteger()
               ? builder.getIntegerType(type.getIntOrFloatBitWidth())
               : type;
  };
  auto retype = [&](OpBuilder &body, Value value, Type type) {
    return value.getType() == type
               ? value
               : UnrealizedConversionCastOp::create(body, loc, type, value)
                     .getResult(0);
  };
  Type element = op.getType().getElementType();
  return tensor::GenerateOp::create(
      builder, loc, op.getType(),
      tensor::createDynamicDimValues(builder, loc, op.getSource()),
      [&](OpBuilder &body, Location, ValueRange point) {
        Value value =
            tensor::ExtractOp::create(body, loc, op.getSource(), point);
        value = arith::BitcastOp::create(
            body, loc, signless(element),
            retype(body, value, signless(value.getType())));
        tensor::YieldOp::create(body, loc, retype(body, value, element));
      });
}

Value expand(OpBuilder &builder, complex::BitcastOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  auto lanesOf = [](Type type) {
    auto pair = dyn_cast<ComplexType>(type);
    return VectorType::get(pair ? 2 : 1, pair ? pair.getElementType() : type);
  };
  SmallVector<Value> parts = {op.getOperand()};
  Type from = parts[0].getType(), to = op.getType();
  if (isa<ComplexType>(from))
    parts = {complex::ReOp::create(b, parts[0]),
             complex::ImOp::create(b, parts[0])};
  Value lanes = vector::FromElementsOp::create(b, lanesOf(from), parts);
  lanes = vector::BitCastOp::create(b, lanesOf(to), lanes);
  Value first = vector::ExtractOp::create(b, lanes, 0);
  if (!isa<ComplexType>(to))
    return first;
  return complex::CreateOp::create(b, to, first,
                                   vector::ExtractOp::create(b, lanes, 1));
}

Value floatLike(ImplicitLocOpBuilder &b, Value like, double value) {
  return arith::ConstantOp::create(
      b, inEveryLane(like.getType(),
                     b.getFloatAttr(getElementTypeOrSelf(like), value)));
}

// Upstream computes these two as their names say, which loses small arguments.
// Here a ratio near 1 makes up for the rounding of `u`.

Value expand(OpBuilder &builder, math::Log1pOp op) {
  using namespace arith;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value x = op.getOperand(), one = floatLike(b, x, 1);
  Value u = AddFOp::create(b, x, one), kept = SubFOp::create(b, u, one);
  Value logarithm = math::LogOp::create(b, u);
  Value corrected = MulFOp::create(b, logarithm, DivFOp::create(b, x, kept));
  Value isExact = CmpFOp::create(b, CmpFPredicate::OEQ, kept, x);
  Value result = SelectOp::create(b, isExact, logarithm, corrected);
  return SelectOp::create(b, CmpFOp::create(b, CmpFPredicate::OEQ, u, one), x,
                          result);
}

Value expand(OpBuilder &builder, math::ExpM1Op op) {
  using namespace arith;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value x = op.getOperand(), one = floatLike(b, x, 1);
  Value u = math::ExpOp::create(b, x), plain = SubFOp::create(b, u, one);
  Value ratio = DivFOp::create(b, x, math::LogOp::create(b, u));
  Value corrected = MulFOp::create(b, plain, ratio),
        size = math::AbsFOp::create(b, x);
  Value isSmall = CmpFOp::create(b, CmpFPredicate::OLT, size, one);
  Value result = SelectOp::create(b, isSmall, corrected, plain);
  return SelectOp::create(b, CmpFOp::create(b, CmpFPredicate::OEQ, u, one), x,
                          result);
}

Value expand(OpBuilder &builder, math::ClampFOp op) {
  Value capped = arith::MinimumFOp::create(builder, op.getLoc(), op.getValue(),
                                           op.getMax());
  return arith::MaximumFOp::create(builder, op.getLoc(), capped, op.getMin());
}

Value expand(OpBuilder &builder, math::IsNormalOp op) {
  using namespace arith;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value size = math::AbsFOp::create(b, op.getOperand());
  auto type = cast<FloatType>(getElementTypeOrSelf(size));
  Value least =
      floatLike(b, size,
                APFloat::getSmallestNormalized(type.getFloatSemantics())
                    .convertToDouble());
  Value isLarge = CmpFOp::create(b, CmpFPredicate::OGE, size, least);
  return AndIOp::create(b, isLarge,
                        CmpFOp::create(b, CmpFPredicate::OLT, size,
                                       floatLike(b, size, INFINITY)));
}

/// LLVM takes a rounding mode as a promise about the CPU's state, and rounds to
/// nearest. The wanted result is that one or its neighbour, whose bits differ
/// by one.
Value expand(OpBuilder &builder, arith::TruncFOp op) {
  using namespace arith;
  using enum CmpFPredicate;
  if (!op.getRoundingmode())
    return nullptr;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value x = op.getIn(), nearest = TruncFOp::create(b, op.getType(), x);
  Type word =
      b.getIntegerType(getElementTypeOrSelf(nearest).getIntOrFloatBitWidth());

  Value size = math::AbsFOp::create(b, x);
  auto sizeOf = [&](Value narrow) -> Value {
    return math::AbsFOp::create(b, ExtFOp::create(b, x.getType(), narrow));
  };
  auto stepIf = [&](CmpFPredicate relation, int64_t step) -> Value {
    Value applies = CmpFOp::create(b, relation, sizeOf(nearest), size);
    Value bits = BitcastOp::create(b, shapedLike(x.getType(), word), nearest);
    Value next = AddIOp::create(
        b, bits,
        ConstantOp::create(
            b, inEveryLane(bits.getType(), b.getIntegerAttr(word, step))));
    return BitcastOp::create(b, op.getType(),
                             SelectOp::create(b, applies, next, bits));
  };
  Value inner = stepIf(OGT, -1), outer = stepIf(OLT, 1);
  Value zero = floatLike(b, x, 0);
  switch (*op.getRoundingmode()) {
  case arith::RoundingMode::to_nearest_even:
    return nearest;
  case arith::RoundingMode::toward_zero:
    return inner;
  case arith::RoundingMode::upward:
    return SelectOp::create(b, CmpFOp::create(b, OGT, x, zero), outer, inner);
  case arith::RoundingMode::downward:
    return SelectOp::create(b, CmpFOp::create(b, OLT, x, zero), outer, inner);
  case arith::RoundingMode::to_nearest_away:
    Value below = SubFOp::create(b, size, sizeOf(inner));
    Value above = SubFOp::create(b, sizeOf(outer), size);
    return SelectOp::create(b, CmpFOp::create(b, OEQ, below, above), outer,
                            nearest);
  }
  llvm_unreachable("unknown rounding mode");
}

} // namespace

void expandOps(ModuleOp module) {
  module.walk([](Operation *op) {
    OpBuilder builder(op);
    if (Value replacement =
            llvm::TypeSwitch<Operation *, Value>(op)
                .Case<tensor::GatherOp, tensor::ScatterOp, tensor::BitcastOp,
                      math::Log1pOp, math::ExpM1Op, math::ClampFOp,
                      math::IsNormalOp, arith::TruncFOp, complex::BitcastOp>(
                    [&](auto known) { return expand(builder, known); })
                .Default(Value())) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  });
}

} // namespace tw
