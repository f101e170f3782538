#include "schedule/Layouts.h"
#include "graph/Reduction.h"
#include "rewrite/Constants.h"
#include "rewrite/Simplify.h"
#include "schedule/CommonPanels.h"
#include "schedule/Contiguity.h"
#include "schedule/RegisterTiles.h"
#include "schedule/VectorLoop.h"
#include "schedule/Words.h"

namespace tw {
namespace {

/// Visits stages first to last, so that each finds its operands laid out.
class LayoutAssigner {
public:
  LayoutAssigner(Graph &graph, const Target &target, const Decisions &given,
                 bool sharesWeights)
      : graph(graph), target(target), given(given),
        sharesWeights(sharesWeights) {
    auto readers = graph.readers();
    for (const Stage &stage : graph.stages)
      if (!stage.reduces() && readers[stage.result].size() == 1 &&
          !graph.tensors[stage.result].isPinned() &&
          (!stage.storesWindow() || stage.isAdded))
        adaptable.insert(stage.result);
  }

  std::vector<RegisterTile> run() {
    graph.expandStages([&](Stage &stage, std::vector<Stage> &earlier) {
      before = &earlier;
      visit(stage);
    });
    for (Tensor &tensor : graph.tensors)
      if (tensor.role == Tensor::Part)
        tensor.layout = graph.tensors[tensor.whole].layout;
    auto readers = graph.readers();
    llvm::erase_if(graph.stages, [&](const Stage &stage) {
      return adaptable.contains(stage.result) && readers[stage.result].empty();
    });
    shareKnownTensors(graph);
    std::vector<RegisterTile> tiles;
    for (const Stage &stage : graph.stages) {
      tiles.push_back(stage.reduces() ? reductionTiles.lookup(stage.result)
                                      : shapeElementwise(graph, stage, target));
      finishTile(graph, stage, tiles.back());
    }
    return tiles;
  }

private:
  void visit(Stage &stage) {
    int64_t lanes = lanesFor(graph, stage, target);
    std::optional<unsigned> loop =
        chooseVectorLoop(graph, stage, lanes, target.costs);
    auto decision = given.registers.find(stage.name);
    if (decision != given.registers.end())
      loop = decision->second.vectorLoop;
    if (dotOf(stage))
      loop = settleWords(stage);
    bool isHeavy = stage.reduces() || stage.storesWindow();
    RegisterTile tile{loop, lanes};
    if (loop && lanes * 4 == target.vectorBytes && !dotOf(stage))
      makeWords(stage, *loop);
    if (stage.reduces())
      tile = shapeReduction(graph, stage, target, loop);
    if (sharesWeights && hasPlainWeights(graph, stage, loop))
      commonPanels[stage.result] =
          fitToCommonPanels(graph, stage, target, tile);
    if (decision != given.registers.end() && decision->second.rows)
      tile.rows = decision->second.rows,
      tile.vectors = decision->second.vectors;
    if (loop && isHeavy && lanes > 1)
      prepareOperands(stage, tile);
    else
      tile.reductionLoops = orderReduction(graph, stage, tile);

    std::optional<Stage> copy;
    // A saved schedule that tiles the stage needs it to stay the root.
    if (loop && lanes > 1 && !isHeavy &&
        !(graph.tensors[stage.result].isPinned() &&
          given.kernels.contains(stage.name)))
      isHeavy = turnGathered(stage, *loop);
    const Tensor &result = graph.tensors[stage.result];
    if (result.role == Tensor::Part)
      layOutWhole(stage, loop);
    if (result.isPinned() && isHeavy && loop && *loop < stage.parallelLoops &&
        strideAlong(result.layout, stage.stores[0].indices, *loop, lanes) !=
            Stride::Unit) {
      copy = detachOutput(graph, stage);
      // Only a kernel's root can take a long sum in parts.
      constexpr double longSum = 2048;
      stage.staysWithConsumer =
          graph.typicalVolume(stage.reductionExtents()) <= longSum;
    }
    if (loop && lanes > 1 && !graph.tensors[stage.result].isPinned())
      layOutResult(stage, *loop);
    reductionTiles[stage.result] = tile;
    if (copy)
      before->push_back(std::exchange(stage, std::move(*copy)));
  }

  /// Gives the vector loop of a stage that multiplies words already.
  unsigned settleWords(const Stage &stage) {
    Contraction product = *matchContraction(stage);
    int side = graph.isKnown(product.factors[1]);
    Tensor &rows = graph.tensors[product.factors[1 - side]->id];
    rows.layout = Layout::rowMajor(rows.shape);
    return product.ownLoops[side].back();
  }

  void makeWords(Stage &stage, unsigned vectorLoop) {
    size_t earlier = before->size();
    multiplyWords(graph, stage, vectorLoop, target, adaptable, *before);
    std::vector<Stage> added(before->begin() + earlier, before->end());
    before->resize(earlier);
    for (Stage &helper : added) {
      if (helper.reduces())
        visit(helper);
      before->push_back(std::move(helper));
    }
  }

  void setLayout(TensorId id, ArrayRef<Axis> axes) {
    Tensor &tensor = graph.tensors[id];
    tensor.layout = Layout::dense(axes, tensor.shape);
  }

  void moveInnermost(TensorId id, unsigned dimension) {
    Tensor &tensor = graph.tensors[id];
    tensor.layout = Layout::withInnermost(dimension, tensor.shape);
  }

  void layOutResult(const Stage &stage, unsigned loop) {
    if (std::optional<unsigned> dimension =
            dimensionAlong(stage.stores[0].indices, loop))
      moveInnermost(stage.result, *dimension);
  }

  /// The first part that reads anything decides for all.
  void layOutWhole(const Stage &stage, std::optional<unsigned> loop) {
    Tensor &part = graph.tensors[stage.result];
    if (loop && *loop < stage.parallelLoops && !stage.reads().empty() &&
        laidOut.insert(part.whole).second)
      if (std::optional<unsigned> dimension =
              dimensionAlong(stage.stores[0].indices, *loop))
        moveInnermost(part.whole, *dimension);
    part.layout = graph.tensors[part.whole].layout;
  }

  void replace(Stage &stage, Expr old, Expr replacement) {
    graph.rewrite(stage, [&](Expr node, ExprNode &) {
      return node == old ? replacement : nullptr;
    });
  }

  /// Whether the tensor can take the layout that this one load asks for.
  bool canAdapt(const Stage &stage, Expr load) const {
    return load->kind == ExprNode::Load && !load->isGuarded() &&
           adaptable.contains(load->id) &&
           llvm::count_if(stage.reads(),
                          [&](Expr read) { return read->id == load->id; }) == 1;
  }

  /// Gives `operand` a tensor with the stage's `loops` as its dimensions, in
  /// that order. With a `block`, the last loop is packed in panels that wide.
  void arrange(Stage &stage, Expr operand, ArrayRef<unsigned> loops,
               int64_t block, StringRef role) {
    auto indexesByLoops = [&] {
      return llvm::count_if(operand->indices,
                            [](const Index &i) { return i != 0; }) ==
                 int64_t(loops.size()) &&
             llvm::all_of(loops, [&](unsigned loop) {
               return llvm::is_contained(operand->indices, stage.loop(loop));
             });
    };
    if (!canAdapt(stage, operand) || !indexesByLoops()) {
      Expr load = materialize(graph, stage, operand, loops, role, *before);
      replace(stage, operand, load);
      operand = load;
    }
    SmallVector<Axis> axes;
    for (auto [dimension, index] : llvm::enumerate(operand->indices))
      if (index == 0 || isChosenByCall(index))
        axes.push_back({unsigned(dimension)});
    auto dimensionOf = [&](unsigned loop) {
      return *dimensionAlong(operand->indices, loop);
    };
    bool hasPanels = block == 0;
    for (unsigned loop : loops) {
      if (!hasPanels && (loop >= stage.parallelLoops || loop == loops.back())) {
        axes.push_back({dimensionOf(loops.back()), block});
        hasPanels = true;
      }
      axes.push_back({dimensionOf(loop)});
    }
    if (block)
      axes.back().count = block;
    setLayout(operand->id, axes);
  }

  /// The loops that `expr` uses: parallel ones, the reduction's, then `last`.
  static SmallVector<unsigned> walkOrder(const Stage &stage,
                                         const RegisterTile &tile, Expr expr,
                                         std::optional<unsigned> last) {
    SmallVector<unsigned> used = loopsUsed(stage, expr), order;
    for (unsigned loop : llvm::concat<const unsigned>(
             llvm::to_vector(llvm::seq(stage.parallelLoops)),
             tile.reductionLoops))
      if (loop != last && llvm::is_contained(used, loop))
        order.push_back(loop);
    if (last)
      order.push_back(*last);
    return order;
  }

  /// For a tensor that is read through a window: the same shape, with
  /// `dimension` innermost. Nothing like im2col is ever stored.
  void transposeSource(Stage &stage, TensorId id, unsigned dimension) {
    TensorId source = id;
    if (!adaptable.contains(id)) {
      before->push_back(graph.makeHelper(
          stage, "transpose", graph.tensors[source].shape,
          [&](ArrayRef<Index> at) { return graph.load(source, at); }));
      // The footprint of a dilated window holds far more than it reads.
      before->back().staysWithConsumer =
          llvm::none_of(stage.reads(), [&](Expr read) {
            return read->id == source && read->isGuarded();
          });
      id = before->back().result;
      graph.rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
        if (node.readsTensor() && node.id == source)
          node.id = id;
        return nullptr;
      });
    }
    moveInnermost(id, dimension);
  }

  Stride strideOf(Expr load, unsigned loop, int64_t lanes) const {
    return strideAlong(graph.tensors[load->id].layout, load->indices, loop,
                       lanes);
  }

  /// Whether `read` takes windows that do not overlap, as a pooling may. Copied
  /// window by window, its rows would be too short to transpose.
  static bool readsInPatches(const Stage &stage, Expr read, unsigned loop) {
    auto mixesLoops = [&](const Index &index) {
      bool isParallel = false, isReduced = false;
      index.forEachVariable([&](int id) {
        if (id >= 0)
          (id < int(stage.parallelLoops) ? isParallel : isReduced) = true;
      });
      return isParallel && isReduced;
    };
    return !matchContraction(stage) && dimensionAlong(read->indices, loop) &&
           llvm::any_of(read->indices, mixesLoops);
  }

  /// Makes every load that varies across the lanes read whole vectors.
  void makeContiguous(Stage &stage, const RegisterTile &tile) {
    unsigned loop = *tile.vectorLoop;
    DenseSet<Expr> seen;
    for (bool changed = true; changed;) {
      changed = false;
      for (Expr read : stage.reads()) {
        if (read->kind == ExprNode::Gather || !seen.insert(read).second ||
            strideOf(read, loop, tile.lanes) != Stride::Other ||
            readsCloseLanes(graph, stage, read, loop))
          continue;
        if (!stage.storesWindow() && !slidingLoad(stage, read) &&
            !readsInPatches(stage, read, loop))
          arrange(stage, read, walkOrder(stage, tile, read, loop), 0,
                  "transpose");
        else if (std::optional<unsigned> dimension =
                     dimensionAlong(read->indices, loop);
                 dimension && graph.tensors[read->id].shape.size() > 1 &&
                 (stage.staysWithConsumer || !stage.isAdded))
          transposeSource(stage, read->id, *dimension);
        changed = true;
        break;
      }
    }
  }

  /// Whether the stage gathers whole vectors along `loop`, as it then does from
  /// the channels of an image.
  bool turnGathered(Stage &stage, unsigned loop) {
    for (TensorId id : stage.tensorsRead())
      if (std::optional<unsigned> dimension =
              dimensionToTurn(graph, stage, id, loop))
        transposeSource(stage, id, *dimension);
    return llvm::any_of(stage.reads(), [&](Expr read) {
      if (read->kind != ExprNode::Gather || read->operands.empty())
        return false;
      Expr last =
          read->operands[graph.tensors[read->id].layout.axes.back().dimension];
      return last->kind == ExprNode::Position && usesVariable(last, loop);
    });
  }

  /// Keeps the factor that is broadcast close along the reduction, and keeps
  /// its conversions out of the innermost loop.
  void prepareRows(Stage &stage, RegisterTile &tile, Expr factor) {
    if (slidingLoad(stage, factor) || tile.reductionLoops.empty() ||
        dotOf(stage) ||
        graph.typical(stage.extents[*tile.vectorLoop]) <= tile.width())
      return;
    unsigned inner = tile.reductionLoops.back();
    bool isPlain = factor->kind == ExprNode::Load && !factor->isGuarded();
    if (!isPlain || strideOf(factor, inner, 1 << 20) == Stride::Other)
      arrange(stage, factor, walkOrder(stage, tile, factor, std::nullopt), 0,
              "rows");
  }

  bool isScheduled(const std::string &name) const {
    return llvm::any_of(given.kernels, [&](const auto &kernel) {
      return kernel.first == name ||
             llvm::is_contained(kernel.second.fused, name);
    });
  }

  /// Whether the factor's rows are one tile wide and follow each other. A copy
  /// would only align them, which takes many `rows` to repay.
  bool liesAsPanel(const Stage &stage, const RegisterTile &tile, Expr factor,
                   double rows) const {
    return rows <= 32 * tile.rows && tile.reductionLoops.size() == 1 &&
           stage.extents[*tile.vectorLoop] == tile.width() &&
           typicalStride(graph, factor, tile.reductionLoops[0]) ==
               tile.width() &&
           !isScheduled(stage.name + ".pack");
  }

  void prepareColumns(Stage &stage, RegisterTile &tile, Expr factor) {
    if (slidingLoad(stage, factor))
      return;
    // Weights in groups are packed as they are stored, and their scales beside
    // them.
    if (Expr scale = groupScaleOf(stage);
        scale && graph.isKnown(factor) &&
        (dotOf(stage) || llvm::is_contained(factor->operands, scale))) {
      for (Expr node : nodesOf({factor, scale}))
        if (node->kind == ExprNode::Load &&
            usesVariable(node, *tile.vectorLoop))
          packColumns(stage, tile, node);
      return;
    }
    if (Expr core = narrowCore(graph, stage, factor);
        graph.isKnown(factor) && (target.widensHalves || !core->type.isF16()))
      factor = core;
    unsigned loop = *tile.vectorLoop;
    SmallVector<unsigned> loops = walkOrder(stage, tile, factor, loop);
    double rows = 1, bytes = storageBytes(factor->type);
    for (unsigned row : tile.rowLoops)
      rows *= graph.typical(stage.extents[row]);
    for (unsigned used : loops)
      if (used == loop || used >= stage.parallelLoops)
        bytes *= graph.typical(stage.extents[used]);
    // Rows that lie a power of two apart share few of the cache's sets.
    if (factor->kind == ExprNode::Load && !tile.reductionLoops.empty()) {
      constexpr uint64_t wayBytes = 4096;
      auto apart =
          uint64_t(typicalStride(graph, factor, tile.reductionLoops.back())) *
          storageBytes(factor->type);
      bytes = std::max<double>(
          bytes, graph.typical(stage.extents[tile.reductionLoops.back()]) *
                     std::gcd(apart, wayBytes));
    }
    // Packing pays only for an operand that is read again from beyond the
    // first cache.
    bool isCheapAsItIs =
        factor->kind == ExprNode::Load && !factor->isGuarded() &&
        strideOf(factor, loop, tile.lanes) == Stride::Unit &&
        (liesAsPanel(stage, tile, factor, rows) || rows <= 2 * tile.rows ||
         2 * bytes <= target.level1Bytes);
    if (isCheapAsItIs && !isKnownSlice(graph, factor))
      return;
    packColumns(stage, tile, factor);
  }

  void packColumns(Stage &stage, const RegisterTile &tile, Expr factor) {
    // A lone row is bound by memory, which serves several streams faster.
    int64_t panelVectors = commonPanels.lookup_or(
        stage.result, tile.vectors == 8 ? 2 : tile.vectors);
    arrange(stage, factor, walkOrder(stage, tile, factor, tile.vectorLoop),
            panelVectors * tile.lanes, "pack");
  }

  /// A product over many channels runs best with them next to each other.
  void putChannelsLast(Stage &stage, const RegisterTile &tile) {
    constexpr int64_t manyChannels = 16;
    Expr image = stage.reduces()
                     ? slidingLoad(stage, stage.accumulators[0].update)
                     : nullptr;
    if (!image || dotOf(stage) || usesVariable(image, *tile.vectorLoop) ||
        graph.typical(stage.extents[*tile.vectorLoop]) < manyChannels)
      return;
    for (unsigned loop :
         llvm::seq<unsigned>(stage.parallelLoops, stage.extents.size()))
      if (std::optional<unsigned> dimension =
              dimensionAlong(image->indices, loop);
          dimension && !slides(stage, image->indices[*dimension]) &&
          graph.typical(stage.extents[loop]) >= manyChannels &&
          strideOf(image, loop, tile.lanes) == Stride::Other)
        return transposeSource(stage, image->id, *dimension);
  }

  void prepareOperands(Stage &stage, RegisterTile &tile) {
    putChannelsLast(stage, tile);
    tile.reductionLoops = orderReduction(graph, stage, tile);
    std::optional<Contraction> contraction = matchContraction(stage);
    for (int side : {0, 1})
      if (contraction &&
          llvm::is_contained(contraction->ownLoops[side], *tile.vectorLoop)) {
        prepareColumns(stage, tile, contraction->factors[side]);
        prepareRows(stage, tile, matchContraction(stage)->factors[1 - side]);
      }
    makeContiguous(stage, tile);
    if (!contraction || slidingLoad(stage, stage.accumulators[0].update))
      tile.reductionLoops = orderReduction(graph, stage, tile);
  }

  Graph &graph;
  const Target &target;
  const Decisions &given;
  bool sharesWeights;
  /// Their vectors, by the product's result.
  DenseMap<TensorId, int64_t> commonPanels;
  std::vector<Stage> *before = nullptr;
  /// Tensors with one reader, whose producers can write any layout.
  DenseSet<TensorId> adaptable;
  DenseSet<TensorId> laidOut;
  DenseMap<TensorId, RegisterTile> reductionTiles;
};

} // namespace

std::vector<RegisterTile> assignLayouts(Graph &graph, const Target &target,
                                        const Decisions &given,
                                        bool sharesWeights) {
  return LayoutAssigner(graph, target, given, sharesWeights).run();
}

} // namespace tw
