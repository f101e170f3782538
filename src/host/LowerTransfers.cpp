#include "host/LowerTransfers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace tw {
namespace {

using namespace vector;

Value asOneRow(ImplicitLocOpBuilder &b,
               memref::ExtractStridedMetadataOp layout) {
  Value allocation = layout.getBaseBuffer(),
        endless = arith::ConstantIndexOp::create(b, INT64_MAX);
  return memref::ReinterpretCastOp::create(
      b,
      MemRefType::get({ShapedType::kDynamic}, getElementTypeOrSelf(allocation)),
      allocation, b.getIndexAttr(0), ArrayRef<OpFoldResult>(endless),
      ArrayRef<OpFoldResult>(b.getIndexAttr(1)));
}

/// The lanes that a transfer touches, in the buffer's order of dimensions,
/// which is also its mask's.
class Tile {
public:
  Tile(ImplicitLocOpBuilder &b, VectorTransferOpInterface op) : b(b) {
    auto buffer = cast<MemRefType>(op.getShapedType());
    auto layout = memref::ExtractStridedMetadataOp::create(b, op.getBase());
    SmallVector<int64_t> knownStrides = buffer.getStridesAndOffset().first;
    SmallVector<int64_t> shape;
    SmallVector<Value> inside;
    bool mayLeave = false;
    start = layout.getOffset();
    for (auto [d, index] : llvm::enumerate(op.getIndices())) {
      Value stride = layout.getStrides()[d];
      start = advanced(start, index, stride);
      std::optional<unsigned> axis =
          op.getPermutationMap().getResultPosition(b.getAffineDimExpr(d));
      if (!axis)
        continue;
      axes.push_back(*axis);
      strides.push_back(stride);
      shape.push_back(op.getVectorType().getDimSize(*axis));
      isContiguous = shape.back() == 1 || knownStrides[d] == 1;
      mayLeave |= !op.isDimInBounds(*axis);
      inside.push_back(
          op.isDimInBounds(*axis)
              ? number(shape.back())
              : arith::SubIOp::create(b, layout.getSizes()[d], index));
    }
    if (shape.empty())
      shape.push_back(1);
    type = VectorType::get(shape, buffer.getElementType());
    rowType = VectorType::get(shape.back(), buffer.getElementType());

    if (op.getMask())
      mask = ShapeCastOp::create(b, type.clone(b.getI1Type()), op.getMask());
    if (mayLeave) {
      Value bounds = CreateMaskOp::create(b, type.clone(b.getI1Type()), inside);
      mask = mask ? arith::AndIOp::create(b, mask, bounds) : bounds;
    }
    elements = asOneRow(b, layout);
  }

  Value read(Value padding) {
    Value whole = ub::PoisonOp::create(b, type);
    Value otherwise = BroadcastOp::create(b, rowType, padding);
    forEachRow([&](ArrayRef<int64_t> row, Value at, Value active) {
      Value lanes;
      if (!isContiguous)
        lanes = GatherOp::create(b, rowType, elements, at, distances(), active,
                                 otherwise);
      else if (active)
        lanes =
            MaskedLoadOp::create(b, rowType, elements, at, active, otherwise);
      else
        lanes = LoadOp::create(b, rowType, elements, at);
      whole = row.empty() ? lanes : InsertOp::create(b, lanes, whole, row);
    });
    return whole;
  }

  void write(Value whole) {
    forEachRow([&](ArrayRef<int64_t> row, Value at, Value active) {
      Value lanes = rowOf(whole, row);
      if (!isContiguous)
        ScatterOp::create(b, Type(), elements, at, distances(), active, lanes);
      else if (active)
        MaskedStoreOp::create(b, elements, at, active, lanes);
      else
        StoreOp::create(b, lanes, elements, at);
    });
  }

  VectorType type;
  /// For each dimension, the one that it is in the op's vector.
  SmallVector<int64_t> axes;

private:
  Value number(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }
  Value advanced(Value from, Value count, Value stride) {
    return arith::AddIOp::create(b, from,
                                 arith::MulIOp::create(b, count, stride));
  }
  Value rowOf(Value whole, ArrayRef<int64_t> row) {
    return row.empty() ? whole : ExtractOp::create(b, whole, row);
  }
  Value distances() {
    VectorType indices = rowType.clone(b.getIndexType());
    return arith::MulIOp::create(
        b, StepOp::create(b, indices),
        BroadcastOp::create(b, indices, strides.back()));
  }

  /// Gives each row's position, first element and mask. Only a contiguous row
  /// may have no mask.
  void forEachRow(function_ref<void(ArrayRef<int64_t>, Value, Value)> visit) {
    ArrayRef<int64_t> rows = type.getShape().drop_back();
    SmallVector<int64_t> weights = computeSuffixProduct(rows);
    for (int64_t index = 0; index < ShapedType::getNumElements(rows); ++index) {
      SmallVector<int64_t> row = mlir::delinearize(index, weights);
      Value at = start, active;
      for (auto [count, stride] : llvm::zip(row, strides))
        at = advanced(at, number(count), stride);
      if (mask)
        active = rowOf(mask, row);
      else if (!isContiguous)
        active = ConstantMaskOp::create(b, rowType.clone(b.getI1Type()),
                                        ConstantMaskKind::AllTrue);
      visit(row, at, active);
    }
  }

  ImplicitLocOpBuilder &b;
  VectorType rowType;
  /// The whole allocation as one row, and the tile's first element in it.
  Value elements, start;
  SmallVector<Value> strides;
  Value mask;
  bool isContiguous = true;
};

void lower(TransferReadOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Tile tile(b, op);
  Value lanes = tile.read(op.getPadding());
  // The dimensions that repeat the tile lead, until the transposition.
  VectorType wanted = op.getVectorType();
  SmallVector<int64_t> order, shape;
  for (int64_t axis = 0; axis < wanted.getRank(); ++axis)
    if (!llvm::is_contained(tile.axes, axis))
      order.push_back(axis);
  order.append(tile.axes);
  for (int64_t axis : order)
    shape.push_back(wanted.getDimSize(axis));
  if (tile.axes.empty())
    lanes = ExtractOp::create(b, lanes, 0);
  lanes = b.createOrFold<BroadcastOp>(
      VectorType::get(shape, wanted.getElementType()), lanes);
  if (!isIdentityPermutation(order))
    lanes = TransposeOp::create(b, lanes, invertPermutationVector(order));
  op.getResult().replaceAllUsesWith(lanes);
  op.erase();
}

void lower(TransferWriteOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Tile tile(b, op);
  Value lanes = op.getValueToStore();
  if (!isIdentityPermutation(tile.axes))
    lanes = TransposeOp::create(b, lanes, tile.axes);
  tile.write(b.createOrFold<ShapeCastOp>(tile.type, lanes));
  op.erase();
}

SmallVector<bool> allInBounds(VectorType type) {
  return SmallVector<bool>(type.getRank(), true);
}

void lower(LoadOp op) {
  if (op.getVectorType().getRank() < 2)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto read = TransferReadOp::create(b, op.getVectorType(), op.getBase(),
                                     op.getIndices(), std::nullopt,
                                     allInBounds(op.getVectorType()));
  op.replaceAllUsesWith(read.getResult());
  op.erase();
  lower(read);
}

void lower(StoreOp op) {
  if (op.getVectorType().getRank() < 2)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  lower(TransferWriteOp::create(b, op.getValueToStore(), op.getBase(),
                                op.getIndices(),
                                allInBounds(op.getVectorType())));
  op.erase();
}

/// A lane's index counts elements in row-major order, which upstream takes for
/// their distance in memory.
template <typename Access>
  requires llvm::is_one_of<Access, GatherOp, ScatterOp>::value
void lower(Access op) {
  using namespace arith;
  if (cast<MemRefType>(op.getBase().getType()).getLayout().isIdentity())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto layout = memref::ExtractStridedMetadataOp::create(b, op.getBase());
  VectorType type = op.getIndexVectorType().clone(b.getIndexType());
  auto inLanes = [&](Value value) -> Value {
    return BroadcastOp::create(b, type, value);
  };
  Value carry = op.getIndices(), distance = inLanes(layout.getOffset());
  if (carry.getType() != type)
    carry = IndexCastOp::create(b, type, carry);
  for (size_t d = op.getOffsets().size(); d-- > 0;) {
    Value position = AddIOp::create(b, carry, inLanes(op.getOffsets()[d]));
    if (d > 0) {
      Value extent = inLanes(layout.getSizes()[d]);
      carry = FloorDivSIOp::create(b, position, extent);
      position = SubIOp::create(b, position, MulIOp::create(b, carry, extent));
    }
    distance = AddIOp::create(
        b, distance,
        MulIOp::create(b, position, inLanes(layout.getStrides()[d])));
  }
  op.getBaseMutable().assign(asOneRow(b, layout));
  op.getOffsetsMutable().assign(Value(ConstantIndexOp::create(b, 0)));
  op.getIndicesMutable().assign(distance);
}

template <typename Access> void lowerEach(ModuleOp module) {
  module.walk([](Access op) {
    auto buffer = dyn_cast<MemRefType>(op.getBase().getType());
    if (buffer && buffer.isStrided() &&
        !isa<VectorType>(buffer.getElementType()) &&
        !isa<MaskOp>(op->getParentOp()))
      lower(op);
  });
}

} // namespace

void lowerTransfers(ModuleOp module) {
  lowerEach<GatherOp>(module);
  lowerEach<ScatterOp>(module);
  lowerEach<LoadOp>(module);
  lowerEach<StoreOp>(module);
  lowerEach<TransferReadOp>(module);
  lowerEach<TransferWriteOp>(module);
}

} // namespace tw
