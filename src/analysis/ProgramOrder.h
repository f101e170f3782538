/// The order of ops in the text of a program.
#pragma once

#include "mlir/IR/Operation.h"
#include "support/Mlir.h"

namespace tw {

/// A strict total order on the ops of one module. An op comes before those that
/// are nested in it.
inline bool comesFirst(Operation *a, Operation *b) {
  if (a->isAncestor(b) || b->isAncestor(a))
    return a->isProperAncestor(b);
  while (!a->getParentOp()->isAncestor(b))
    a = a->getParentOp();
  while (b->getParentOp() != a->getParentOp())
    b = b->getParentOp();
  if (a->getBlock() == b->getBlock())
    return a->isBeforeInBlock(b);
  auto place = [](Operation *op) {
    Region *region = op->getParentRegion();
    return std::pair(
        region->getRegionNumber(),
        std::distance(region->begin(), op->getBlock()->getIterator()));
  };
  return place(a) < place(b);
}

} // namespace tw
