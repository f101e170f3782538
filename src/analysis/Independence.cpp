#include "analysis/Independence.h"
#include "analysis/Sweep.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace tw {
namespace {

/// The largest view around `buffer` that keeps the trips apart.
std::optional<View> ownPart(Value buffer, const Sweep &sweep,
                            Storage &storage) {
  std::optional<View> found;
  // These views stay inside their source.
  while (
      isa_and_nonnull<memref::SubViewOp, memref::CastOp, memref::ExpandShapeOp,
                      memref::CollapseShapeOp>(buffer.getDefiningOp())) {
    View view = storage.viewOf(buffer);
    // Other layouts may name one element twice.
    auto type = dyn_cast<MemRefType>(view.base.getType());
    if (type && type.getLayout().isIdentity() &&
        view.base.getParentRegion()->isProperAncestor(
            &sweep.outermost->getRegion(0)) &&
        sweep.determines(view.extent) && sweep.separates(view.extent))
      found = view;
    buffer = buffer.getDefiningOp()->getOperand(0);
  }
  return found;
}

} // namespace

bool tripsAreIndependent(Operation *loop, ArrayRef<Effect> effects,
                         Symbols &symbols, Storage &storage) {
  Sweep sweep{symbols, symbols.countersOf(loop), loop};
  llvm::MapVector<Value, SmallVector<Effect>> shared;
  for (const Effect &effect : effects) {
    Value origin = storage.originOf(effect.buffer);
    Storage::Kind kind = Storage::kindOf(origin);
    if (kind == Storage::Kind::Unknown)
      return false;
    if (kind != Storage::Kind::Allocation ||
        !loop->isAncestor(origin.getDefiningOp()))
      shared[origin].push_back(effect);
  }
  for (const auto &[origin, touches] : shared) {
    if (llvm::none_of(touches, [](Effect touch) { return touch.writes; }))
      continue;
    for (Value other : shared.keys())
      if (other != origin && storage.mayAlias(origin, other))
        return false;
    auto parts = llvm::map_to_vector<2>(touches, [&](Effect touch) {
      return ownPart(touch.buffer, sweep, storage);
    });
    if (!llvm::all_of(parts, [&](const std::optional<View> &part) {
          return part && part->base == parts.front()->base &&
                 part->extent == parts.front()->extent;
        }))
      return false;
  }
  return true;
}

} // namespace tw
