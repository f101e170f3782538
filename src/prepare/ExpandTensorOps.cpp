#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "prepare/Expand.h"
#include "support/Types.h"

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

/// A tensor of `type`, as large as `destination`, whose elements `element`
/// computes.
Value generateLike(
    OpBuilder &builder, Value destination, Type type,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> element) {
  Location loc = destination.getLoc();
  return tensor::GenerateOp::create(
      builder, loc, type,
      tensor::createDynamicDimValues(builder, loc, destination),
      [&](OpBuilder &body, Location, ValueRange point) {
        ImplicitLocOpBuilder b(loc, body);
        tensor::YieldOp::create(b, element(b, point));
      });
}

Value bitcast(OpBuilder &builder, Location loc, Value from, Type to) {
  auto source = dyn_cast<RankedTensorType>(from.getType());
  if (!source || source.clone(getElementTypeOrSelf(to)) != to)
    return nullptr;
  // arith knows only signless integers, which have the same bits.
  auto retype = [&](OpBuilder &body, Value value, Type type) {
    return value.getType() == type
               ? value
               : UnrealizedConversionCastOp::create(body, loc, type, value)
                     .getResult(0);
  };
  Type element = getElementTypeOrSelf(to);
  return generateLike(
      builder, from, to, [&](ImplicitLocOpBuilder &body, ValueRange point) {
        Value value = tensor::ExtractOp::create(body, from, point);
        value = retype(body, value, signless(value.getType()));
        if (value.getType() != signless(element))
          value = arith::BitcastOp::create(body, signless(element), value);
        return retype(body, value, element);
      });
}

Value expand(OpBuilder &builder, tensor::BitcastOp op) {
  return bitcast(builder, op.getLoc(), op.getSource(), op.getType());
}

/// Conversions from dialects with unsigned types leave these.
Value expand(OpBuilder &builder, UnrealizedConversionCastOp op) {
  Value source = op.getOperand(0);
  return bitcast(builder, op.getLoc(), source, op.getResult(0).getType());
}

/// One condition picks a whole tensor, whatever the other's extents.
Value expand(OpBuilder &builder, arith::SelectOp op) {
  auto type = dyn_cast<TensorType>(op.getType());
  if (!type || type.hasStaticShape() ||
      !op.getCondition().getType().isInteger())
    return nullptr;
  auto give = [](Value value) {
    return [value](OpBuilder &arm, Location loc) {
      scf::YieldOp::create(arm, loc, value);
    };
  };
  return scf::IfOp::create(builder, op.getLoc(), op.getCondition(),
                           give(op.getTrueValue()), give(op.getFalseValue()))
      .getResult(0);
}

Value expand(OpBuilder &builder, ub::PoisonOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type || !type.hasStaticShape())
    return nullptr;
  return tensor::EmptyOp::create(builder, op.getLoc(), type, ValueRange());
}

/// LLVM's translation takes resources only of its own word sizes.
Value expand(OpBuilder &builder, arith::ConstantOp op) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
  if (!resource || storageBytes(resource.getElementType()))
    return nullptr;
  return arith::ConstantOp::create(builder, op.getLoc(),
                                   DenseElementsAttr::getFromRawBuffer(
                                       resource.getType(), resource.getData()));
}

Value expand(OpBuilder &builder, linalg::PackOp op) {
  using namespace arith;
  return generateLike(
      builder, op.getDest(), op.getDest().getType(),
      [&](ImplicitLocOpBuilder &b, ValueRange point) {
        SmallVector<Value> at = point.take_front(op.getSourceRank());
        if (!op.getOuterDimsPerm().empty())
          applyPermutationToVector(
              at, invertPermutationVector(op.getOuterDimsPerm()));
        Value isInside = ConstantOp::create(b, b.getBoolAttr(true));
        for (auto [d, tile, lane] :
             llvm::zip_equal(op.getInnerDimsPos(), op.getMixedTiles(),
                             point.drop_front(at.size()))) {
          Value size = getValueOrCreateConstantIndexOp(b, b.getLoc(), tile);
          at[d] = AddIOp::create(b, MulIOp::create(b, at[d], size), lane);
          isInside = AndIOp::create(
              b, isInside,
              CmpIOp::create(b, CmpIPredicate::slt, at[d],
                             tensor::DimOp::create(b, op.getSource(), d)));
        }
        if (!op.getPaddingValue())
          return Value(tensor::ExtractOp::create(b, op.getSource(), at));
        auto load = [&](OpBuilder &arm, Location loc) {
          scf::YieldOp::create(
              arm, loc,
              Value(tensor::ExtractOp::create(arm, loc, op.getSource(), at)));
        };
        auto pad = [&](OpBuilder &arm, Location loc) {
          scf::YieldOp::create(arm, loc, op.getPaddingValue());
        };
        return Value(scf::IfOp::create(b, isInside, load, pad).getResult(0));
      });
}

Value expand(OpBuilder &builder, linalg::UnPackOp op) {
  return generateLike(
      builder, op.getDest(), op.getDest().getType(),
      [&](ImplicitLocOpBuilder &b, ValueRange point) -> Value {
        SmallVector<Value> at = point, lanes;
        for (auto [d, tile] :
             llvm::zip_equal(op.getInnerDimsPos(), op.getMixedTiles())) {
          Value size = getValueOrCreateConstantIndexOp(b, b.getLoc(), tile);
          lanes.push_back(arith::RemUIOp::create(b, at[d], size));
          at[d] = arith::DivUIOp::create(b, at[d], size);
        }
        if (!op.getOuterDimsPerm().empty())
          applyPermutationToVector(at, op.getOuterDimsPerm());
        at.append(lanes);
        return tensor::ExtractOp::create(b, op.getSource(), at);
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

void expandPacks(ModuleOp module) {
  replaceEach<linalg::PackOp, linalg::UnPackOp>(
      module, [](OpBuilder &builder, auto op) { return expand(builder, op); });
}

void expandTensorOps(ModuleOp module) {
  replaceEach<tensor::GatherOp, tensor::ScatterOp, tensor::BitcastOp,
              bufferization::MaterializeInDestinationOp,
              UnrealizedConversionCastOp, ub::PoisonOp, arith::ConstantOp,
              arith::SelectOp>(
      module, [](OpBuilder &builder, auto op) { return expand(builder, op); });
}

} // namespace tw
