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

Index wholeLines(const Index &bytes) {
  return ceilDiv(bytes, Target::cacheLineBytes) * Target::cacheLineBytes;
}

bool holds(const Overlay &overlay, ArrayRef<Step> steps) {
  return llvm::all_of(overlay.products, [&](const Overlay::Product &product) {
    const Step &step = steps[product.node];
    return step.depth == steps[overlay.operand].depth &&
           step.tile[0].offset == 0 && step.tile[0].size == product.slices;
  });
}

unsigned lastReader(const KernelNodes &described, const Overlay &overlay) {
  unsigned last = 0;
  for (auto [number, node] : llvm::enumerate(described.nodes))
    for (const Node::Read &read : node.reads)
      for (const Overlay::Product &product : overlay.products)
        if (read.producer == product.node || read.producer == overlay.operand)
          last = number;
  return last;
}

bool holds(const Frame &frame, ArrayRef<Step> steps) {
  const Step &image = steps[frame.image], &padding = steps[frame.padding];
  return image.depth == padding.depth &&
         llvm::all_of(llvm::seq(frame.corner.size()), [&](size_t loop) {
           const Span &inner = image.tile[loop], &outer = padding.tile[loop];
           return provablyAtMost(outer.offset,
                                 inner.offset + frame.corner[loop]) &&
                  provablyAtMost(inner.end() + frame.corner[loop], outer.end());
         });
}

/// The operand starts late enough that each slice of a result ends before the
/// slice that it is made from.
void append(Scratch &scratch, const Overlay &overlay,
            ArrayRef<const Tensor *> tensors) {
  auto sliceBytes = [&](unsigned node) {
    return scratch.tiles[node].layout.strides[0] *
           tensors[node]->elementBytes();
  };
  Index start = scratch.bytes;
  for (auto [node, firstSlice, slices] : overlay.products) {
    for (int64_t slice : {int64_t(0), slices - 1})
      start =
          max(start, scratch.bytes + sliceBytes(node) * (slice + 1) -
                         sliceBytes(overlay.operand) * (firstSlice + slice));
    scratch.append(scratch.tiles[node], *tensors[node]);
  }
  Index end = std::exchange(scratch.bytes, wholeLines(start));
  scratch.append(scratch.tiles[overlay.operand], *tensors[overlay.operand]);
  scratch.bytes = max(scratch.bytes, end);
}

} // namespace

void Scratch::append(Tile &tile, const Tensor &tensor) {
  tile.offset = bytes;
  bytes = bytes + wholeLines(tile.layout.size * tensor.elementBytes());
}

Scratch planScratch(const Graph &graph, const Target &target,
                    const Schedule &schedule, const Kernel &kernel,
                    const KernelPlan &planned) {
  Scratch scratch;
  ArrayRef<Step> steps = planned.plan.steps;
  SmallVector<const Tensor *> tensors;
  for (const Step &step : steps.drop_back()) {
    const Tensor &tensor =
        graph.tensors[graph.stages[kernel.stages[step.node]].result];
    tensors.push_back(&tensor);
    scratch.tiles.push_back({scratchLayout(planned, step, tensor)});
    // A running maximum or sum has the key as one more dimension.
    Box written = planned.written(step);
    for (const Span &span : ArrayRef(written).take_front(tensor.shape.size()))
      scratch.tiles.back().origin.push_back(span.offset);
  }

  SmallVector<bool> shares(tensors.size());
  scratch.skipped = findSkippedPaddings(graph, target, kernel.stages);
  for (unsigned node : scratch.skipped)
    shares[node] = true;
  // Layers that run one after the other take turns in the same memory.
  Index start = 0;
  std::optional<unsigned> busyUntil;
  for (const Overlay &overlay :
       findOverlays(graph, schedule.registerTiles, kernel.stages))
    if (holds(overlay, steps)) {
      bool isInnermost = steps[overlay.operand].depth == steps.back().depth;
      Index end = scratch.bytes;
      if (!isInnermost || !busyUntil || *busyUntil >= overlay.operand)
        start = end;
      scratch.bytes = start;
      append(scratch, overlay, tensors);
      scratch.bytes = max(scratch.bytes, end);
      busyUntil.reset();
      if (isInnermost)
        busyUntil = lastReader(planned.described, overlay);
      scratch.overlaid.push_back(overlay.operand);
      for (const Overlay::Product &product : overlay.products)
        scratch.overlaid.push_back(product.node);
    }
  for (unsigned node : scratch.overlaid)
    shares[node] = true;
  for (const Frame &frame : findFrames(graph, kernel.stages))
    if (holds(frame, steps) && !std::exchange(shares[frame.image], true))
      scratch.frames.push_back(frame);
  for (auto [tile, tensor, isShared] :
       llvm::zip_equal(scratch.tiles, tensors, shares))
    if (!isShared)
      scratch.append(tile, *tensor);
  for (const Frame &frame : scratch.frames) {
    Scratch::Tile &image = scratch.tiles[frame.image];
    image = scratch.tiles[frame.padding];
    for (auto [origin, corner] : llvm::zip_equal(image.origin, frame.corner))
      origin = origin - corner;
  }
  return scratch;
}

} // namespace tw
