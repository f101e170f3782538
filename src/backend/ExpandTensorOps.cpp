#include "backend/Expand.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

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

/// Only a hint: the result's value is the source's.
Value expand(OpBuilder &builder, bufferization::MaterializeInDestinationOp op) {
  if (!op.getResult())
    return nullptr;
  return builder.createOrFold<tensor::CastOp>(
      op.getLoc(), op.getResult().getType(), op.getSource());
}

} // namespace

void expandTensorOps(ModuleOp module) {
  replaceEach<tensor::GatherOp, tensor::ScatterOp, tensor::BitcastOp,
              bufferization::MaterializeInDestinationOp>(
      module, [](OpBuilder &builder, auto op) { return expand(builder, op); });
}

} // namespace tw
