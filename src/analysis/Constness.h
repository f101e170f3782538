/// Which tensors follow from the program's constants alone.
#pragma once

#include "mlir/IR/Value.h"
#include "support/Mlir.h"
#include "llvm/ADT/DenseMap.h"
#include <functional>

namespace tw {

/// Whether storing `elements` results keeps the library's size near that of the
/// `sources` elements that they come from.
inline bool isWorthStoring(double elements, double sources) {
  return elements <= 2 * sources + 1024;
}

class Constness {
public:
  /// Looks at the ops inside `root`, and through those that `admits`.
  Constness(Operation *root, function_ref<bool(Operation *)> admits);

  /// Whether `op` computes weights: tensors that follow from constant data, and
  /// are worth storing.
  bool makesWeights(Operation *op) const { return sources.lookup(op) > 0; }
  /// The same, or a fill or a splat, which needs no data.
  bool isKnown(Operation *op) const { return sources.contains(op); }
  void forget(Operation *op) { sources.erase(op); }

private:
  /// How many elements of data each op comes from.
  DenseMap<Operation *, double> sources;
};

/// The operands of `op`, and what its regions take from outside.
SmallVector<Value> valuesUsedBy(Operation *op);

} // namespace tw
