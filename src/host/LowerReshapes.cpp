#include "host/LowerReshapes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace tw {
namespace {

using Metadata = memref::ExtractStridedMetadataOp;

void replaceByView(ImplicitLocOpBuilder &b, Operation *op, Metadata source,
                   ValueRange sizes, ValueRange strides) {
  auto type = cast<MemRefType>(op->getResult(0).getType());
  auto [knownStrides, knownOffset] = type.getStridesAndOffset();
  auto preferStatic = [&](ArrayRef<int64_t> known, ValueRange computed) {
    SmallVector<OpFoldResult> mixed;
    for (auto [number, value] : llvm::zip_equal(known, computed))
      mixed.push_back(ShapedType::isStatic(number)
                          ? OpFoldResult(b.getIndexAttr(number))
                          : value);
    return mixed;
  };
  op->replaceAllUsesWith(memref::ReinterpretCastOp::create(
      b, type, source.getBaseBuffer(),
      preferStatic(knownOffset, source.getOffset()).front(),
      preferStatic(type.getShape(), sizes),
      preferStatic(knownStrides, strides)));
  op->erase();
}

/// A group's stride is that of its last dimension with more than one element.
void lowerCollapse(memref::CollapseShapeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto source = Metadata::create(b, op.getSrc());
  Value one = arith::ConstantIndexOp::create(b, 1);
  SmallVector<Value> sizes, strides;
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    Value &size = sizes.emplace_back(one), &stride = strides.emplace_back(one);
    for (int64_t dimension : group) {
      Value extent = source.getSizes()[dimension];
      Value isUnit =
          arith::CmpIOp::create(b, arith::CmpIPredicate::eq, extent, one);
      size = arith::MulIOp::create(b, size, extent);
      stride = arith::SelectOp::create(b, isUnit, stride,
                                       source.getStrides()[dimension]);
    }
  }
  replaceByView(b, op, source, sizes, strides);
}

void lowerExpand(memref::ExpandShapeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto source = Metadata::create(b, op.getSrc());
  SmallVector<Value> sizes = getValueOrCreateConstantIndexOp(
      b, op.getLoc(),
      getMixedValues(op.getStaticOutputShape(), op.getOutputShape(), b));
  SmallVector<Value> strides(sizes.size(),
                             arith::ConstantIndexOp::create(b, 1));
  for (auto [group, innermost] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    Value stride = innermost;
    for (int64_t dimension : llvm::reverse(group)) {
      strides[dimension] = stride;
      stride = arith::MulIOp::create(b, stride, sizes[dimension]);
    }
  }
  replaceByView(b, op, source, sizes, strides);
}

} // namespace

void lowerReshapes(ModuleOp module) {
  module.walk(lowerCollapse);
  module.walk(lowerExpand);
}

} // namespace tw
