#include "schedule/Contiguity.h"

namespace tw {

Stride strideAlong(const Layout &layout, ArrayRef<Index> indices, unsigned loop,
                   int64_t lanes) {
  constexpr int lane = 1 << 20;
  Index position = Index::variable(loop, {0, Bounds::infinity}) * lanes +
                   Index::counter(lane, std::max<int64_t>(lanes, 2));
  SmallVector<Index> moved =
      llvm::map_to_vector(indices, [&](const Index &index) {
        return index.substitute(loop, position);
      });
  Index address = layout.address(moved);
  if (!address.uses(loop) && !address.uses(lane))
    return Stride::None;
  std::optional<Index> step = address.coefficientOf(lane);
  return step && *step == 1 ? Stride::Unit : Stride::Other;
}

bool hasCloseLanes(const Layout &layout, ArrayRef<Index> indices,
                   unsigned loop) {
  std::optional<Index> step = layout.address(indices).coefficientOf(loop);
  int64_t stride = step ? step->constant().value_or(0) : 0;
  return stride > 0 && stride <= longestCloseStride;
}

std::optional<unsigned> dimensionAlong(ArrayRef<Index> indices, unsigned loop) {
  std::optional<unsigned> found;
  for (auto [dimension, index] : llvm::enumerate(indices)) {
    if (!index.uses(loop))
      continue;
    std::optional<Index> step = index.coefficientOf(loop);
    if (found || !step || *step != 1)
      return std::nullopt;
    found = dimension;
  }
  return found;
}

SmallVector<Index, 4> plainIndices(Expr gather) {
  return llvm::map_to_vector<4>(gather->operands, [](Expr operand) {
    return operand->kind == ExprNode::Position ? operand->indices[0] : 0;
  });
}

bool storesVectors(const Stage &stage, unsigned loop) {
  ArrayRef<Index> indices = stage.stores[0].indices;
  std::optional<unsigned> dimension = dimensionAlong(indices, loop);
  return dimension && llvm::none_of(stage.stores, [&](const Store &store) {
           return stage.isClipped(store.indices[*dimension]);
         });
}

double typicalStride(const Graph &graph, Expr load, unsigned loop) {
  Index address = graph.tensors[load->id].layout.address(load->indices);
  auto at = [&](int64_t trip) {
    return double(address.evaluate([&](int id) {
      return id < 0            ? graph.symbols[-1 - id].sizes[Typical]
             : id == int(loop) ? trip
                               : 0;
    }));
  };
  return std::abs(at(1) - at(0));
}

} // namespace tw
