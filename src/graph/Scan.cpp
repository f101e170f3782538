#include "graph/Scan.h"

namespace tw {

namespace {

/// The number of the step that a point of the stage is.
Index stepOf(const Stage &stage) {
  if (isScan(stage))
    for (Expr node : nodesOf(stage.roots()))
      if (node->kind == ExprNode::Accumulator)
        return node->indices[0];
  return 0;
}

} // namespace

std::optional<unsigned> scanLoop(const Stage &stage) {
  std::optional<unsigned> loop;
  stepOf(stage).forEachVariable([&](int id) {
    if (id >= 0)
      loop = id;
  });
  return loop;
}

bool runsBackwards(const Stage &stage) {
  return scanLoop(stage) && !stepOf(stage).asVariable();
}

} // namespace tw
