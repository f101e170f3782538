#include "schedule/Overlay.h"
#include "graph/Scan.h"

namespace tw {
namespace {

bool liesInSlices(const Tensor &tensor) {
  return !tensor.layout.axes.empty() && !tensor.layout.isBlocked() &&
         tensor.layout.axes.front() == Axis{0};
}

/// The slice of `operand` that `stage` starts with, if it walks them in order.
std::optional<int64_t> firstSliceOf(const Graph &graph, const Stage &stage,
                                    const RegisterTile &tile,
                                    TensorId operand) {
  if (!stage.isAdded || !tile.rowOperand || tile.rowOperand->id != operand ||
      tile.outerLoops.empty() || tile.outerLoops.front() != 0 ||
      !stage.extents[0].constant() ||
      stage.stores[0].indices[0] != stage.loop(0) ||
      !liesInSlices(graph.tensors[stage.result]) ||
      llvm::any_of(stage.reads(), [&](Expr read) {
        return read->id == operand && read != tile.rowOperand;
      }))
    return std::nullopt;
  return (tile.rowOperand->indices[0] - stage.loop(0)).constant();
}

bool storesEachPoint(const Stage &stage) {
  return !stage.storesWindow() && !isScan(stage) && !stage.attention &&
         stage.stores[0].indices == stage.parallelPoint();
}

/// Where the image starts in `padding`'s result, if that only adds a border.
std::optional<SmallVector<Index, 4>> cornerOf(const Graph &graph,
                                              const Stage &padding) {
  Expr load = padding.stores[0].value;
  if (!load->isGuarded() || !storesEachPoint(padding) || padding.reduces() ||
      padding.reads().size() != 1)
    return std::nullopt;
  const Tensor &inner = graph.tensors[load->id],
               &outer = graph.tensors[padding.result];
  if (load->type != inner.element || inner.element != outer.element ||
      inner.layout.axes != outer.layout.axes || outer.layout.axes.empty() ||
      outer.layout.isBlocked())
    return std::nullopt;
  SmallVector<Index, 4> corner;
  for (auto [loop, index] : llvm::enumerate(load->indices)) {
    corner.push_back(padding.loop(loop) - index);
    if (!corner.back().constant())
      return std::nullopt;
  }
  // A store's idle lanes may run on along a row, which would reach the image.
  if (unsigned last = outer.layout.axes.back().dimension;
      corner[last] != 0 || inner.shape[last] != outer.shape[last])
    return std::nullopt;
  return corner;
}

std::optional<unsigned> producerOf(const Graph &graph,
                                   ArrayRef<unsigned> stages, TensorId tensor) {
  for (auto [node, position] : llvm::enumerate(stages))
    if (graph.stages[position].result == tensor)
      return node;
  return std::nullopt;
}

/// Null unless exactly one of `stages` reads `tensor`.
const Stage *onlyReader(const Graph &graph, ArrayRef<unsigned> stages,
                        TensorId tensor) {
  auto readers = llvm::filter_to_vector(stages, [&](unsigned position) {
    return llvm::is_contained(graph.stages[position].tensorsRead(), tensor);
  });
  return readers.size() == 1 ? &graph.stages[readers[0]] : nullptr;
}

} // namespace

SmallVector<Overlay, 1> findOverlays(const Graph &graph,
                                     ArrayRef<RegisterTile> registerTiles,
                                     ArrayRef<unsigned> stages) {
  SmallVector<Overlay, 1> overlays;
  for (auto [node, position] : llvm::enumerate(stages)) {
    const Stage &transform = graph.stages[position];
    if (!transform.storesWindow() || !transform.isAdded ||
        !liesInSlices(graph.tensors[transform.result]))
      continue;
    Overlay overlay{unsigned(node)};
    int64_t consumed = 0;
    bool isInOrder = true;
    for (auto [reader, place] : llvm::enumerate(stages)) {
      const Stage &stage = graph.stages[place];
      if (!llvm::is_contained(stage.tensorsRead(), transform.result))
        continue;
      isInOrder = isInOrder && place != stages.back() &&
                  firstSliceOf(graph, stage, registerTiles[place],
                               transform.result) == consumed;
      if (!isInOrder)
        break;
      overlay.products.push_back(
          {unsigned(reader), consumed, *stage.extents[0].constant()});
      consumed += overlay.products.back().slices;
    }
    if (isInOrder && consumed)
      overlays.push_back(std::move(overlay));
  }
  return overlays;
}

SmallVector<Frame, 1> findFrames(const Graph &graph,
                                 ArrayRef<unsigned> stages) {
  SmallVector<Frame, 1> frames;
  for (auto [node, position] : llvm::enumerate(stages.drop_back())) {
    auto corner = cornerOf(graph, graph.stages[position]);
    if (!corner)
      continue;
    TensorId tensor = graph.stages[position].stores[0].value->id;
    std::optional<unsigned> producer = producerOf(graph, stages, tensor);
    if (!producer || !onlyReader(graph, stages, tensor))
      continue;
    if (const Stage &image = graph.stages[stages[*producer]];
        storesEachPoint(image) && !image.stores[0].value->isGuarded())
      frames.push_back({*producer, unsigned(node), *corner});
  }
  return frames;
}

SmallVector<unsigned, 1> findSkippedPaddings(const Graph &graph,
                                             const Target &target,
                                             ArrayRef<unsigned> stages) {
  SmallVector<unsigned, 1> skipped;
  for (auto [node, position] : llvm::enumerate(stages.drop_back())) {
    const Stage &padding = graph.stages[position];
    if (!target.hasMaskRegisters() || !cornerOf(graph, padding))
      continue;
    // Any producer but a transform can write inside the padding.
    if (std::optional<unsigned> producer =
            producerOf(graph, stages, padding.stores[0].value->id);
        producer && !graph.stages[stages[*producer]].storesWindow())
      continue;
    const Tensor &padded = graph.tensors[padding.result];
    const Stage *reader = onlyReader(graph, stages, padding.result);
    // Fewer channels fill their vectors only side by side, in the copy.
    if (reader && reader->storesWindow() && reader->isAdded &&
        llvm::none_of(reader->reads(),
                      [](Expr read) {
                        return read->kind == ExprNode::Gather ||
                               read->isGuarded();
                      }) &&
        graph.typical(padded.shape[padded.layout.axes.back().dimension]) *
                padded.elementBytes() >=
            target.vectorBytes)
      skipped.push_back(node);
  }
  return skipped;
}

} // namespace tw
