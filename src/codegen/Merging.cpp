#include "codegen/Merging.h"
#include "codegen/Prefetch.h"
#include "schedule/Contiguity.h"

namespace tw {
namespace {

/// Whether a gather has to clamp only the indices that depend on data.
bool staysInside(Expr gather) {
  return llvm::all_of(llvm::enumerate(gather->operands), [&](auto operand) {
    return operand.value()->kind != ExprNode::Position ||
           !(gather->checks >> 2 * operand.index() & 3);
  });
}

/// Whether every address moves by a fixed step along `walk`: by 0 or 1
/// element, for a walk across lanes.
bool isLinear(KernelContext &context, const Stage &stage, const Box &tile,
              const Walk &walk, bool acrossLanes, bool loadsApart) {
  Index position =
      context.emitter.newVariable(Index::counter(0, walk.extent).bounds());
  int id = *position.asVariable();
  Point point;
  for (const Span &span : tile)
    point.loops.push_back(span.offset);
  walk.place(point, position);
  auto isEven = [&](const Index &address) {
    std::optional<Index> step = address.coefficientOf(id);
    return step && (!acrossLanes || *step == 0 || *step == 1);
  };
  auto moves = [&](Expr node) {
    return llvm::any_of(node->indices, [&](const Index &index) {
      return atLoops(index, point.loops).uses(id);
    });
  };
  auto isPosition = [](Expr node) { return node->kind == ExprNode::Position; };
  auto isMovingValue = [&](Expr node) {
    return isPosition(node) && moves(node);
  };
  if (llvm::any_of(stage.roots(), isMovingValue))
    return false;
  for (Expr node : nodesOf(stage.roots())) {
    if (llvm::any_of(node->operands, isMovingValue) &&
        (node->kind != ExprNode::Gather || !staysInside(node) ||
         !isEven(addressAt(context, node->id, plainIndices(node), point))))
      return false;
    if (node->kind == ExprNode::Load && moves(node) &&
        (node->isGuarded() ||
         !(loadsApart ||
           isEven(addressAt(context, node->id, node->indices, point)))))
      return false;
  }
  return isEven(
      addressAt(context, stage.result, stage.stores[0].indices, point));
}

} // namespace

bool mergeLoop(KernelContext &context, const Stage &stage, const Box &tile,
               Walk &walk, unsigned loop, bool acrossLanes, bool loadsApart) {
  if (!walk.extent.constant())
    return false;
  Walk merged = walk;
  merged.prepend(loop, tile);
  if (!isLinear(context, stage, tile, merged, acrossLanes, loadsApart))
    return false;
  walk = merged;
  return true;
}

} // namespace tw
