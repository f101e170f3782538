#include "host/NarrowVectors.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tw {
namespace {

/// `data` is the operand that holds elements, if there is one.
void widen(Operation *op, OpOperand &base, OpOperand *data) {
  auto buffer = dyn_cast<MemRefType>(base.get().getType());
  if (!buffer || !buffer.getElementType().isSignlessInteger())
    return;
  unsigned bits = buffer.getElementTypeBitWidth(),
           stored = std::max(8u, llvm::bit_ceil(bits));
  if (bits == stored)
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto wide = [&](Type type) -> Type {
    auto shaped = dyn_cast<ShapedType>(type);
    Type element = b.getIntegerType(stored);
    return shaped ? shaped.cloneWith(std::nullopt, element) : element;
  };
  base.set(UnrealizedConversionCastOp::create(b, wide(buffer), base.get())
               .getResult(0));
  if (data)
    data->set(
        arith::ExtUIOp::create(b, wide(data->get().getType()), data->get()));
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    Type narrow = result.getType();
    result.setType(wide(narrow));
    Operation *truncated = arith::TruncIOp::create(b, narrow, result);
    result.replaceAllUsesExcept(truncated->getResult(0), truncated);
  }
}

} // namespace

void widenNarrowAccesses(ModuleOp module) {
  using namespace vector;
  module.walk([](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](LoadOp load) { widen(op, load.getBaseMutable(), nullptr); })
        .Case<MaskedLoadOp, GatherOp, ExpandLoadOp>([&](auto load) {
          widen(op, load.getBaseMutable(), &load.getPassThruMutable());
        })
        .Case<StoreOp, MaskedStoreOp, ScatterOp, CompressStoreOp>(
            [&](auto store) {
              widen(op, store.getBaseMutable(),
                    &store.getValueToStoreMutable());
            });
  });
}

} // namespace tw
