#include "rewrite/Winograd.h"
#include "graph/Reduction.h"
#include "graph/WinogradTransform.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tw {
namespace {

/// The new stages keep the convolution's loops, by number. An output loop
/// counts tiles; one that a stage does not need has a single trip.
class Rewriter {
public:
  Rewriter(Graph &graph, Stage &source, const Convolution &conv,
           ArrayRef<int> outputs, std::vector<Stage> &before)
      : graph(graph), pool(graph.pool), source(source), conv(conv),
        before(before), tiled(source.extents), type(conv.image->type) {
    if (conv.windows.size() == 1)
      matrices.push_back(accurateMatrices(1, 1));
    for (auto [direction, m, r] :
         llvm::zip_equal(conv.windows, outputs, conv.taps)) {
      matrices.push_back(accurateMatrices(m, r));
      tiled[direction.outputLoop] = ceilDiv(tiled[direction.outputLoop], m);
    }
    SmallVector<unsigned> tiles =
        llvm::map_to_vector(conv.windows, [](const auto &direction) {
          return direction.outputLoop;
        });
    auto join = [](auto... parts) {
      return llvm::to_vector(llvm::concat<const unsigned>(parts...));
    };
    imageLoops = join(ArrayRef(conv.groupLoops), ArrayRef(conv.batchLoops),
                      ArrayRef(tiles), ArrayRef(conv.channelLoops));
    filterLoops = join(ArrayRef(conv.groupLoops), ArrayRef(conv.channelLoops),
                       ArrayRef(conv.filterLoops));
    productLoops = join(ArrayRef(conv.groupLoops), ArrayRef(conv.batchLoops),
                        ArrayRef(tiles), ArrayRef(conv.filterLoops));
  }

  void run() {
    TensorId filter = transformFilter();
    TensorId image = transformImage(paddedImage());
    transformOutput(multiply(image, filter));
  }

private:
  int points() const { return matrices[0].alpha() * matrices[1].alpha(); }
  const WinogradMatrices &matricesOf(size_t direction) const {
    return matrices[direction + 2 - conv.windows.size()];
  }
  /// Of the two coordinates in a window, that of `direction`.
  int along(size_t direction, int i, int j) const {
    return direction + 1 == conv.windows.size() ? j : i;
  }

  Stage helper(StringRef role, ArrayRef<Index> extents) {
    Stage stage{SmallVector<Index, 4>(extents), unsigned(extents.size())};
    stage.name = source.name + "." + role.str();
    stage.sources = source.sources;
    stage.isAdded = true;
    stage.staysWithConsumer = true;
    return stage;
  }

  SmallVector<Index> extentsOf(ArrayRef<unsigned> loops) const {
    return llvm::map_to_vector(loops,
                               [&](unsigned loop) { return tiled[loop]; });
  }

  /// `[point, at[loops]...]`: an element of a transformed tensor.
  static SmallVector<Index, 4> element(const Index &point, ArrayRef<Index> at,
                                       ArrayRef<unsigned> loops) {
    SmallVector<Index, 4> indices{point};
    for (unsigned loop : loops)
      indices.push_back(at[loop]);
    return indices;
  }

  /// A stage over `loops` that stores one value per point.
  TensorId
  addTransform(StringRef role, ArrayRef<unsigned> loops,
               Matrix WinogradMatrices::*matrix,
               function_ref<Expr(SmallVector<Index>, int, int)> input) {
    Stage stage = helper(role, extentsOf(loops));
    SmallVector<Index> at(tiled.size());
    for (auto [position, loop] : llvm::enumerate(loops))
      at[loop] = stage.loop(position);
    stage.result = graph.addTensor(type, element(points(), tiled, loops));
    transformWindow(
        pool, matrices[0].*matrix, matrices[1].*matrix,
        [&](int i, int j) { return input(at, i, j); },
        [&](int i, int j, Expr value) {
          stage.stores.push_back(
              {element(i * matrices[1].alpha() + j, at, loops), value});
        });
    return before.emplace_back(std::move(stage)).result;
  }

  TensorId transformFilter() {
    TensorId result = addTransform(
        "filter", filterLoops, &WinogradMatrices::g,
        [&](SmallVector<Index> at, int i, int j) {
          for (auto [number, direction] : llvm::enumerate(conv.windows))
            at[direction.tapLoop] = along(number, i, j);
          return pool.atLoops(conv.filter, at);
        });
    before.back().staysWithConsumer = false;
    if (graph.isKnown(conv.filter) && isStatic(before.back().extents))
      graph.tensors[result].role = Tensor::Folded;
    return result;
  }

  /// The image as the convolution sees it, extended to whole tiles. A pad that
  /// made it grows instead, so that the image is copied once.
  Expr paddedImage() {
    TensorId tensor = conv.imageLoad->id;
    SmallVector<Index, 4> used(graph.tensors[tensor].shape), shape = used;
    for (auto [number, direction] : llvm::enumerate(conv.windows)) {
      used[direction.dimension] =
          source.extents[direction.outputLoop] + conv.taps[number] - 1;
      shape[direction.dimension] =
          tiled[direction.outputLoop] * matricesOf(number).m +
          conv.taps[number] - 1;
    }
    auto append = [&](StringRef role, ArrayRef<Index> extents, auto value) {
      Stage &stage =
          before.emplace_back(graph.makeHelper(source, role, extents, value));
      stage.staysWithConsumer = true;
      return tensor = stage.result;
    };
    // Elements that no window reaches must not spoil a tile.
    if (used != graph.tensors[tensor].shape && used != shape)
      append("crop", used,
             [&](ArrayRef<Index> at) { return graph.load(tensor, at); });

    auto producer = llvm::find_if(
        before, [&](const Stage &s) { return s.result == tensor; });
    Expr pad = producer == before.end() || producer->reduces() ||
                       producer->storesWindow()
                   ? nullptr
                   : producer->stores[0].value;
    if (pad &&
        !(pad->isGuarded() && pad->operands[0]->kind == ExprNode::Constant))
      pad = nullptr;
    if (used == shape && !pad && conv.image == conv.imageLoad)
      return conv.imageLoad;
    append("pad", shape, [&](ArrayRef<Index> at) {
      Expr zero = pool.number(conv.imageLoad->type, 0);
      return pool.replace(conv.image, conv.imageLoad,
                          pad ? pool.atLoops(pad, at)
                              : graph.load(tensor, at, zero));
    });
    return graph.load(tensor, conv.imageLoad->indices);
  }

  TensorId transformImage(Expr image) {
    return addTransform(
        "input", imageLoops, &WinogradMatrices::bt,
        [&](SmallVector<Index> at, int i, int j) {
          for (auto [number, direction] : llvm::enumerate(conv.windows))
            at[direction.outputLoop] =
                at[direction.outputLoop] * matricesOf(number).m +
                along(number, i, j);
          return pool.atLoops(image, at);
        });
  }

  TensorId multiply(TensorId image, TensorId filter) {
    Stage stage = helper("product", element(points(), tiled, productLoops));
    llvm::append_range(stage.extents, extentsOf(conv.channelLoops));
    stage.isMagnified = true;
    SmallVector<Index> at(tiled.size());
    unsigned position = 1;
    for (unsigned loop :
         llvm::concat<const unsigned>(productLoops, conv.channelLoops))
      at[loop] = stage.loop(position++);
    Expr value = pool.op<arith::MulFOp>(
        {graph.load(image, element(stage.loop(0), at, imageLoops)),
         graph.load(filter, element(stage.loop(0), at, filterLoops))});
    if (!conv.channelLoops.empty()) {
      Expr running = pool.leaf(ExprNode::Accumulator, type, 0);
      stage.accumulators.push_back(
          {pool.number(type, 0), pool.op<arith::AddFOp>({running, value})});
      value = running;
    }
    stage.stores.push_back({stage.parallelPoint(), value});
    stage.result = graph.addTensor(type, stage.parallelExtents());
    return before.emplace_back(std::move(stage)).result;
  }

  void transformOutput(TensorId product) {
    Expr running = matchReduction(source)->running;
    Expr init = source.accumulators[0].init, epilogue = source.stores[0].value;
    source.extents.assign(tiled.begin(), tiled.begin() + source.parallelLoops);
    source.accumulators.clear();
    source.stores.clear();
    SmallVector<Index, 4> at = source.loops();
    transformWindow(
        pool, matrices[0].at, matrices[1].at,
        [&](int i, int j) {
          return graph.load(
              product, element(i * matrices[1].alpha() + j, at, productLoops));
        },
        [&](int i, int j, Expr sum) {
          SmallVector<Index, 4> pixel = at;
          for (auto [number, direction] : llvm::enumerate(conv.windows))
            pixel[direction.outputLoop] =
                at[direction.outputLoop] * matricesOf(number).m +
                along(number, i, j);
          // A lone window is cut off here, and others as the program runs.
          for (auto [index, extent] :
               llvm::zip_equal(pixel, graph.tensors[source.result].shape))
            if (index.constant() && provablyAtMost(extent, index))
              return;
          Expr total = pool.op<arith::AddFOp>({sum, pool.atLoops(init, pixel)});
          source.stores.push_back(
              {pixel,
               pool.replace(pool.atLoops(epilogue, pixel), running, total)});
        });
  }

  Graph &graph;
  ExprPool &pool;
  Stage &source;
  const Convolution &conv;
  std::vector<Stage> &before;
  SmallVector<Index, 4> tiled;
  Type type;
  /// Vertical, then horizontal.
  SmallVector<WinogradMatrices, 2> matrices;
  SmallVector<unsigned> imageLoops, filterLoops, productLoops;
};

} // namespace

std::string variantName(const Convolution &conv, ArrayRef<int> outputs) {
  auto spell = [](int first, int last) {
    return std::to_string(first) +
           (first == last ? "" : "x" + std::to_string(last));
  };
  return "F_" + spell(outputs.front(), outputs.back()) + "_" +
         spell(conv.taps.front(), conv.taps.back());
}

void applyWinograd(Graph &graph, Stage &stage, const Convolution &conv,
                   ArrayRef<int> outputs, std::vector<Stage> &before) {
  stage.algorithm = "winograd " + variantName(conv, outputs);
  stage.sourceFlops = 2 * graph.typicalVolume(stage.extents);
  Rewriter(graph, stage, conv, outputs, before).run();
  stage.overhangs = stage.storesWindow();
}

void bindWrittenTransforms(Graph &graph) {
  auto readers = graph.readers();
  for (Stage &stage : graph.stages) {
    ArrayRef<unsigned> users = readers[stage.result];
    if (users.size() != 1 || !graph.stages[users[0]].storesWindow())
      continue;
    stage.isMagnified = stage.reduces() && !graph.stages[users[0]].isAdded;
    stage.staysWithConsumer |= stage.isMagnified || !stage.reduces();
  }
}

} // namespace tw
