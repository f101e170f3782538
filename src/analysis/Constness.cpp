#include "analysis/Constness.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

namespace tw {

SmallVector<Value> valuesUsedBy(Operation *op) {
  llvm::SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return llvm::to_vector(used);
}

Constness::Constness(Operation *root, function_ref<bool(Operation *)> admits) {
  root->walk([&](Operation *op) {
    double elements = 0, data = 0;
    for (Type type : op->getResultTypes()) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      if (!tensor || !tensor.hasStaticShape())
        return;
      elements += tensor.getNumElements();
    }
    if (ElementsAttr value; matchPattern(op, m_Constant(&value))) {
      sources[op] = isa<SplatElementsAttr>(value) ? 0 : elements;
      return;
    }
    if (op->getNumResults() == 0)
      return;
    for (Value value : valuesUsedBy(op)) {
      if (!isKnown(value.getDefiningOp()) && !matchPattern(value, m_Constant()))
        return;
      data += sources.lookup(value.getDefiningOp());
    }
    if ((data == 0 || isWorthStoring(elements, data)) && admits(op) &&
        isMemoryEffectFree(op))
      sources[op] = std::min(data, 2 * elements);
  });
}

} // namespace tw
