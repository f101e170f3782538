#include "graph/Scan.h"

namespace tw {

std::optional<unsigned> scanLoop(const Stage &stage) {
  if (isScan(stage))
    for (Expr node : nodesOf(stage.roots()))
      if (node->kind == ExprNode::Accumulator)
        return node->indices[0].asVariable();
  return std::nullopt;
}

} // namespace tw
