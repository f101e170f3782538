#include "codegen/Scratch.h"

namespace tw {
namespace {

bool moves(const Index &size) {
  bool found = false;
  size.forEachVariable([&](int id) { found |= id <= firstTileVariable; });
  return found;
}

/// A size that holds `size` for every tile, in terms of symbols alone.
Index largestSize(const Index &size, const Index &whole) {
  if (std::optional<SmallVector<int64_t>> values = valuesOf(size))
    return std::max<int64_t>(values->back(), 0);
  if (!moves(size))
    return max(size, 0);
  // A clamped size has loose bounds, but is provably below a tighter one.
  for (int64_t bound = 1;
       bound < std::min<int64_t>(size.bounds().high, 1 << 16);
       bound += (bound + 7) / 8)
    if (provablyAtMost(size, bound))
      return min(bound, whole);
  return size.bounds().high == Bounds::infinity
             ? whole
             : min(size.bounds().high, whole);
}

/// Whether one chain of reads leads from the root to `node`. Its tile then only
/// shrinks with the root's, and at the edges.
bool isReadOnce(const KernelNodes &described, unsigned node) {
  SmallVector<unsigned> readers;
  for (auto [number, other] : llvm::enumerate(described.nodes))
    for (const Node::Read &read : other.reads)
      if (read.producer == node)
        readers.push_back(number);
  return readers.empty() ||
         (readers.size() == 1 && isReadOnce(described, readers[0]));
}

/// A stride that spans all the elastic loops can be a constant, which saves
/// registers.
Index withBudget(const KernelPlan &planned, const Index &stride) {
  Index all = 1;
  for (int variable : llvm::make_first_range(planned.sizes))
    all = all * Index::variable(variable);
  if (planned.sizes.empty() || stride.terms().size() != 1)
    return stride;
  int64_t factor = stride.terms()[0].coefficient;
  return stride == all * factor ? Index(planned.budget * factor) : stride;
}

} // namespace

Layout scratchLayout(const KernelPlan &planned, const Step &step,
                     const Tensor &tensor) {
  const Node &node = planned.described.nodes[step.node];
  Box all = footprint(node.writes[0], wholeBox(node.extents)),
      own = planned.written(step), roomy;
  for (const Step &other : planned.roomy.steps)
    if (other.node == step.node)
      roomy = planned.written(other);

  SmallVector<Index> shape;
  for (size_t dimension = 0; dimension < tensor.shape.size(); ++dimension) {
    const Index &size = own[dimension].size;
    bool isElastic = llvm::any_of(
        planned.sizes, [&](const auto &each) { return size.uses(each.first); });
    bool hasRoom = isElastic && !roomy.empty() &&
                   !moves(roomy[dimension].size) &&
                   (isReadOnce(planned.described, step.node) ||
                    provablyAtMost(size, roomy[dimension].size));
    shape.push_back(hasRoom ? max(roomy[dimension].size, 0)
                            : largestSize(size, all[dimension].size));
  }
  Layout layout = Layout::dense(tensor.layout.axes, shape);
  // An outer stride is a multiple of an inner one, so they stay consistent as
  // long as the outermost is replaced too.
  if (withBudget(planned, layout.size).constant()) {
    for (Index &stride : layout.strides)
      stride = withBudget(planned, stride);
    layout.size = withBudget(planned, layout.size);
  }
  layout.avoidAliasing(shape, tensor.elementBytes());
  return layout;
}

} // namespace tw
