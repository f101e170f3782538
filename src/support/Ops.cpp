#include "support/Ops.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace tw {

bool anyOp(Operation *root, function_ref<bool(Operation *)> test) {
  return root
      ->walk([&](Operation *op) {
        return test(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

Value denseCopy(OpBuilder &builder, Location loc, Value buffer) {
  Value copy = memref::AllocOp::create(
      builder, loc, memref::getMixedSizes(builder, loc, buffer),
      getElementTypeOrSelf(buffer));
  memref::CopyOp::create(builder, loc, buffer, copy);
  return copy;
}

} // namespace tw
