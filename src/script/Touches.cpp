#include "script/Touches.h"

namespace tw {

std::vector<Touch> touchesOf(const Model &model, const Box &tile,
                             unsigned depth, Storage &storage) {
  std::vector<Touch> touches;
  for (unsigned read = 0; read < model.operands.size(); ++read) {
    View view = storage.viewOf(model.operand(read));
    touches.push_back({model.op, view, view.toBase(model.readBox(read, tile)),
                       /*reads=*/true, /*writes=*/false, depth});
  }
  for (const Model::Output &output : model.outputs) {
    touches[*output.init].reads = output.keepsInit;
    touches[*output.init].writes = true;
  }
  return touches;
}

SmallVector<Effect> bodyEffects(Operation *op, Storage &storage) {
  SmallVector<Effect> effects;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      effects.append(storage.effectsOf(&inner));
  return effects;
}

std::vector<Touch> allTouches(const Model &model, const Box &tile,
                              unsigned depth, Storage &storage) {
  std::vector<Touch> touches = touchesOf(model, tile, depth, storage);
  for (const Effect &effect : bodyEffects(model.op, storage)) {
    View view = storage.viewOf(effect.buffer);
    touches.push_back({model.op, view, view.extent, /*reads=*/true,
                       /*writes=*/false, depth});
  }
  return touches;
}

Box boxPerTrip(Value buffer, const Sweep &sweep, Storage &storage) {
  View view = storage.viewOf(buffer);
  Box box = view.extent;
  while (!sweep.determines(box) && storage.viewOf(buffer).base != buffer &&
         buffer.getDefiningOp<ViewLikeOpInterface>()) {
    buffer = buffer.getDefiningOp<ViewLikeOpInterface>().getViewSource();
    for (auto [span, wider] :
         llvm::zip_equal(box, storage.viewOf(buffer).extent))
      if (!sweep.determines(Box{span}))
        span = wider;
  }
  return box;
}

} // namespace tw
