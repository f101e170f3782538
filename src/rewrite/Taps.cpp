#include "rewrite/Taps.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "rewrite/Convolution.h"

namespace tw {
namespace {

/// The guarded load that makes `tensor` an image with zeros around it, or null.
Expr paddingOf(ArrayRef<Stage> earlier, TensorId tensor) {
  const Stage *producer = llvm::find_if(
      earlier, [&](const Stage &each) { return each.result == tensor; });
  if (producer == earlier.end() || producer->reduces() ||
      producer->storesWindow() || !producer->stores[0].value->isGuarded())
    return nullptr;
  Expr pad = producer->stores[0].value;
  auto outside = dyn_cast_if_present<FloatAttr>(pad->operands[0]->value);
  return outside && outside.getValue().isZero() ? pad : nullptr;
}

/// The outputs whose `tap` lies within an `extent` that starts at `low`.
Span outputsReached(const Convolution::Window &window, int64_t tap, int64_t low,
                    int64_t extent, int64_t outputs) {
  int64_t start = low - tap * window.dilation;
  auto firstFrom = [&](int64_t position) {
    return std::clamp<int64_t>(llvm::divideCeilSigned(position, window.stride),
                               0, outputs);
  };
  return {firstFrom(start), firstFrom(start + extent) - firstFrom(start)};
}

/// Runs `stage` over `box` alone.
void confine(Graph &graph, Stage &stage, const Box &box, Expr term) {
  stage.extents.clear();
  SmallVector<Index, 4> loops;
  for (auto [loop, span] : llvm::enumerate(box)) {
    loops.push_back(span.offset);
    // The taps' loops go, unless the sum has no other.
    if (loop <= stage.parallelLoops || span.size != 1) {
      stage.extents.push_back(span.size);
      loops.back() = span.offset + stage.loop(stage.extents.size() - 1);
    }
  }
  stage.accumulators[0].update = graph.pool.op<arith::AddFOp>(
      {graph.pool.leaf(ExprNode::Accumulator, term->type, 0),
       graph.pool.atLoops(term, loops)});
}

} // namespace

llvm::Expected<TapProducts>
findTapProducts(Graph &graph, ArrayRef<Stage> earlier, const Stage &stage) {
  // Each is a kernel to compile.
  constexpr size_t mostTaps = 27;
  Expr term = matchReduction(stage)->term, image = slidingLoad(stage, term),
       pad = image->isGuarded() ? nullptr : paddingOf(earlier, image->id);
  llvm::Expected<Convolution> conv = matchFactors(stage);
  if (!conv)
    return conv.takeError();
  if (!pad)
    return llvm::createStringError("its image is not padded with zeros");
  ExprNode inside = *graph.pool.atLoops(pad, image->indices);
  inside.operands.clear();
  ArrayRef<Index> shape = graph.tensors[inside.id].shape;

  std::vector<Box> taps{wholeBox(stage.extents)};
  auto lowOf = [&](unsigned dimension) {
    return (image->indices[dimension] - inside.indices[dimension]).constant();
  };
  auto isPadded = [&](unsigned dimension) {
    return lowOf(dimension) != 0 ||
           shape[dimension] != graph.tensors[image->id].shape[dimension];
  };
  SmallVector<bool> isSplit(shape.size());
  auto split = [&](const Convolution::Window &window, size_t) {
    std::optional<int64_t> low = lowOf(window.dimension),
                           extent = shape[window.dimension].constant(),
                           outputs =
                               stage.extents[window.outputLoop].constant(),
                           count = stage.extents[window.tapLoop].constant();
    if (!low || !extent || !outputs || !count || !isPadded(window.dimension))
      return false;
    for (Box box : std::exchange(taps, {}))
      for (int64_t tap = 0; tap < *count && taps.size() <= mostTaps; ++tap) {
        box[window.tapLoop] = {tap, 1};
        box[window.outputLoop] =
            outputsReached(window, tap, *low, *extent, *outputs);
        if (box[window.outputLoop].size != 0)
          taps.push_back(box);
      }
    return isSplit[window.dimension] = true;
  };
  if (shape.size() != image->indices.size())
    return llvm::createStringError("its padding reshapes the image");
  findWindows(stage, *conv, split);
  if (llvm::any_of(llvm::seq(shape.size()), [&](unsigned dimension) {
        return isPadded(dimension) && !isSplit[dimension];
      }))
    return llvm::createStringError("its padding is not that of fixed windows");
  auto whole = llvm::find_if(taps, [&](const Box &box) {
    return llvm::all_of(llvm::seq(stage.parallelLoops), [&](unsigned loop) {
      return box[loop].size == stage.extents[loop];
    });
  });
  if (taps.size() > mostTaps || whole == taps.end())
    return llvm::createStringError(
        "it has too many taps, or none that reaches every output");
  std::rotate(whole, whole + 1, taps.end());

  double left = 0;
  for (const Box &box : taps)
    left += graph.typicalVolume(
        llvm::map_to_vector(box, [](const Span &span) { return span.size; }));
  return TapProducts{graph.pool.replace(term, image, graph.pool.intern(inside)),
                     taps, left / graph.typicalVolume(stage.extents)};
}

void applyTapProducts(Graph &graph, Stage &stage, const TapProducts &products,
                      std::vector<Stage> &before) {
  stage.algorithm = "a product for each tap";
  stage.sourceFlops = 2 * graph.typicalVolume(stage.extents);
  Type type = products.term->type;
  Expr zero = graph.pool.number(type, -0.0);
  Expr others = nullptr;
  for (auto [number, box] :
       llvm::enumerate(ArrayRef(products.taps).drop_back())) {
    Stage &part = before.emplace_back(
        Stage{stage.extents, stage.parallelLoops, {{zero}}});
    part.name = stage.name + ".tap" + std::to_string(number);
    part.sources = stage.sources;
    part.isAdded = true;
    confine(graph, part, box, products.term);
    part.stores = {{part.parallelPoint(),
                    graph.pool.leaf(ExprNode::Accumulator, type, 0)}};
    part.result = graph.addTensor(type, part.parallelExtents());

    SmallVector<Index, 4> at = stage.parallelPoint();
    for (auto [index, span] : llvm::zip(at, box))
      index = index - span.offset;
    Expr share = graph.load(part.result, at, zero);
    others = others ? graph.pool.op<arith::AddFOp>({others, share}) : share;
  }
  // In a stage of their own, a pixel's guards serve all the filters.
  if (others) {
    before.push_back(graph.makeHelper(stage, "taps", stage.parallelExtents(),
                                      [&](ArrayRef<Index>) { return others; }));
    Expr &init = stage.accumulators[0].init;
    init = graph.pool.op<arith::AddFOp>(
        {init, graph.load(before.back().result, stage.parallelPoint())});
  }
  confine(graph, stage, products.taps.back(), products.term);
}

} // namespace tw
