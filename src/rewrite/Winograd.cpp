#include "rewrite/Winograd.h"
#include "graph/Reduction.h"
#include "graph/WinogradTransform.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tw {
namespace {

using namespace arith;

/// The new stages keep the convolution's loops, by number, and get more for
/// phases and pieces. An output loop counts tiles; one that a stage does not
/// need has a single trip.
class Rewriter {
public:
  Rewriter(Graph &graph, Stage &source, const Convolution &conv,
           const Variant &variant, bool centres, std::vector<Stage> &before)
      : graph(graph), pool(graph.pool), source(source), conv(conv),
        before(before), tiled(source.extents), type(conv.image->type),
        transformed(type.isInteger() ? IntegerType::get(type.getContext(), 16)
                                     : type),
        matrices(matricesOf(conv, variant)),
        runLength(longestRun(conv, variant)), centres(centres) {
    if (conv.windows.size() == 1)
      matrices.insert(matrices.begin(), accurateMatrices(1, 1));
    SmallVector<unsigned> tiles, phases;
    for (auto [window, taps, direction] :
         llvm::zip_equal(conv.windows, conv.taps, variant)) {
      auto addLoop = [&](int64_t trips, SmallVector<unsigned> &role) {
        if (trips > 1)
          role.push_back(tiled.size());
        tiled.push_back(trips);
        return unsigned(tiled.size() - 1);
      };
      Way way{window, direction, Convolution::outputPhases(window),
              Convolution::tapPhases(window),
              int64_t(llvm::divideCeil(taps, direction.r))};
      way.phaseLoop = addLoop(way.phases, phases);
      way.pieceLoop = addLoop(way.pieces, channelLoops);
      way.tapPhaseLoop = addLoop(way.tapPhases, channelLoops);
      tiled[window.outputLoop] =
          ceilDiv(tiled[window.outputLoop], way.m * way.phases);
      tiles.push_back(window.outputLoop);
      ways.push_back(way);
    }
    llvm::append_range(channelLoops, conv.channelLoops);
    auto join = [](auto... parts) {
      return llvm::to_vector(llvm::concat<const unsigned>(parts...));
    };
    SmallVector<unsigned> windows =
        join(ArrayRef(conv.groupLoops), ArrayRef(conv.batchLoops),
             ArrayRef(phases), ArrayRef(tiles));
    imageLoops = join(ArrayRef(windows), ArrayRef(channelLoops));
    filterLoops = join(ArrayRef(conv.groupLoops), ArrayRef(channelLoops),
                       ArrayRef(conv.filterLoops));
    productLoops = join(ArrayRef(windows), ArrayRef(conv.filterLoops));
    phaseLoops = phases;
    groupPoints();
  }

  void run() {
    TensorId filter = transformFilter();
    TensorId image = transformImage(paddedImage());
    for (Group &group : groups)
      group.sums = multiply(group, image, filter);
    transformOutput();
  }

private:
  struct Way : Convolution::Window, Direction {
    int64_t phases, tapPhases, pieces;
    unsigned phaseLoop = 0, pieceLoop = 0, tapPhaseLoop = 0;

    /// The convolution's own loops, for element `i` of the tile or piece `at`.
    Index output(ArrayRef<Index> at, int i) const {
      return (at[outputLoop] * m + i) * phases + at[phaseLoop];
    }
    Index tap(ArrayRef<Index> at, int i) const {
      return (at[pieceLoop] * r + i) * tapPhases + at[tapPhaseLoop];
    }
    Index reach(const Index &outputs, const Index &taps) const {
      return (outputs - 1) * stride + (taps - 1) * dilation + 1;
    }
  };

  /// Points whose products have the same terms. They are numbered in a row.
  struct Group {
    std::string role;
    int first, count;
    SmallVector<Index, 4> extents;
    TensorId sums = 0;
  };

  /// Parts the points at which some of the filter is zero from the rest. Each
  /// group is more code, and one more copy of a filter that is not constant.
  void groupPoints() {
    constexpr int64_t manyChannels = 16;
    bool parts =
        !centres && graph.isKnown(conv.filter) &&
        graph.typicalVolume(extentsOf(conv.channelLoops)) >= manyChannels;
    std::map<unsigned, SmallVector<int>> members;
    int columns = matrices[1].alpha();
    auto idle = [&](const Way &way) {
      return shortParts(way, source.extents[way.tapLoop], way);
    };
    for (int point = 0; point < points(); ++point) {
      unsigned shortWays = 0;
      for (auto [number, way] : llvm::enumerate(ways))
        if (parts && idle(way) &&
            along(way, point / columns, point % columns) == way.alpha() - 1)
          shortWays |= 1 << number;
      members[shortWays].push_back(point);
    }
    numbers.resize(points());
    int next = 0;
    for (const auto &[shortWays, own] : members) {
      Group group{shortWays ? "edge" + std::to_string(shortWays) : "product",
                  next, int(own.size()), tiled};
      for (auto [number, way] : llvm::enumerate(ways))
        if (Index &extent = group.extents[way.pieces > 1 ? way.pieceLoop
                                                         : way.tapPhaseLoop];
            shortWays >> number & 1)
          extent = extent - idle(way);
      groups.push_back(group);
      for (int point : own)
        numbers[point] = next++;
    }
  }

  /// The centre's comes after the transform's own.
  int centrePoint() const { return matrices[0].alpha() * matrices[1].alpha(); }
  int points() const { return centrePoint() + centres; }
  /// Of the two coordinates in a window, that of `way`.
  int along(const Way &way, int i, int j) const {
    return &way == &ways.back() ? j : i;
  }
  Index usedExtent(const Way &way) const {
    return way.reach(source.extents[way.outputLoop],
                     source.extents[way.tapLoop]);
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

  Expr narrowed(Expr value) {
    return type == transformed ? value : pool.op<TruncIOp>(value, transformed);
  }

  /// A stage over `loops` that stores one value per point.
  TensorId addTransform(StringRef role, ArrayRef<unsigned> loops,
                        Matrix WinogradMatrices::*matrix,
                        function_ref<Expr(ArrayRef<Index>, int, int)> input,
                        function_ref<Expr(ArrayRef<Index>)> centre) {
    Stage stage = helper(role, extentsOf(loops));
    SmallVector<Index> at(tiled.size());
    for (auto [position, loop] : llvm::enumerate(loops))
      at[loop] = stage.loop(position);
    stage.result =
        graph.addTensor(transformed, element(points(), tiled, loops));
    if (centres)
      stage.stores.push_back({element(centrePoint(), at, loops), centre(at)});
    transformWindow(
        pool, matrices[0].*matrix, matrices[1].*matrix,
        [&](int i, int j) { return input(at, i, j); },
        [&](int i, int j, Expr value) {
          stage.stores.push_back(
              {element(numbers[i * matrices[1].alpha() + j], at, loops),
               value});
        });
    return before.emplace_back(std::move(stage)).result;
  }

  TensorId transformFilter() {
    auto weight = [&](ArrayRef<Index> at, int i, int j) {
      SmallVector<Index> own(at);
      for (const Way &way : ways)
        own[way.tapLoop] =
            min(way.tap(at, along(way, i, j)), source.extents[way.tapLoop] - 1);
      Expr value = narrowed(pool.atLoops(conv.filter, own));
      for (const Way &way : ways)
        value = pool.onlyBelow(way.tap(at, along(way, i, j)),
                               source.extents[way.tapLoop], value);
      return value;
    };
    // Wide, since it is the nearer to zero the more it matters.
    auto total = [&](ArrayRef<Index> at) {
      Type wide = graph.isKnown(conv.filter)
                      ? Float64Type::get(type.getContext())
                      : type;
      Expr sum = pool.number(wide, -0.0);
      for (int i = 0; i < matrices[0].r; ++i)
        for (int j = 0; j < matrices[1].r; ++j)
          sum =
              pool.op<AddFOp>({sum, pool.convertFloat(weight(at, i, j), wide)});
      return pool.convertFloat(sum, type);
    };
    TensorId result = addTransform("filter", filterLoops, &WinogradMatrices::g,
                                   weight, total);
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
    for (const Way &way : ways) {
      // A stride's last elements lie within a tile anyway.
      if (way.stride == 1)
        used[way.dimension] = usedExtent(way);
      shape[way.dimension] =
          way.reach(tiled[way.outputLoop] * way.m * way.phases,
                    way.pieces * way.r * way.tapPhases);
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
        !(pad->isGuarded() && loopsUsed(*producer, pad->operands[0]).empty()))
      pad = nullptr;
    if (used == shape && !pad && conv.image == conv.imageLoad &&
        type == transformed)
      return conv.imageLoad;
    auto extended = [&](ArrayRef<Index> at) {
      Expr zero = pool.number(conv.imageLoad->type, 0);
      return narrowed(pool.replace(conv.image, conv.imageLoad,
                                   pad ? pool.atLoops(pad, at)
                                       : graph.load(tensor, at, zero)));
    };

    // A wide dilation's padding would be most of a copy.
    if (graph.typicalVolume(shape) >
            1.5 * graph.typicalVolume(
                      graph.tensors[pad ? pad->id : tensor].shape) &&
        !phaseLoops.empty())
      return extended(conv.imageLoad->indices);
    return graph.load(append("pad", shape, extended), conv.imageLoad->indices);
  }

  TensorId transformImage(Expr image) {
    auto loopsAt = [&](ArrayRef<Index> at, int i, int j) {
      SmallVector<Index> own(at);
      for (const Way &way : ways)
        own[way.outputLoop] = way.output(at, along(way, i, j)),
        own[way.tapLoop] = way.tap(at, 0);
      return own;
    };
    auto centre = [&](ArrayRef<Index> at) {
      return pool.atLoops(image,
                          loopsAt(at, matrices[0].r / 2, matrices[1].r / 2));
    };
    auto pixel = [&](ArrayRef<Index> at, int i, int j) {
      SmallVector<Index> own = loopsAt(at, i, j);
      Expr value = pool.atLoops(image, own);
      if (!centres)
        return value;
      // The zeros that fill the last tiles would be as far from the centre.
      value = pool.op<SubFOp>({value, centre(at)});
      for (const Way &way : ways)
        value =
            pool.onlyBelow(atLoops(conv.imageLoad->indices[way.dimension], own),
                           usedExtent(way), value);
      return value;
    };
    return addTransform("input", imageLoops, &WinogradMatrices::bt, pixel,
                        centre);
  }

  TensorId multiply(const Group &group, TensorId image, TensorId filter) {
    Stage stage = helper(group.role, element(group.count, tiled, productLoops));
    for (unsigned loop : channelLoops)
      stage.extents.push_back(group.extents[loop]);
    stage.longestRun = runLength;
    SmallVector<Index> at(tiled.size());
    unsigned position = 1;
    for (unsigned loop :
         llvm::concat<const unsigned>(productLoops, channelLoops))
      at[loop] = stage.loop(position++);
    Index point = stage.loop(0) + group.first;
    Expr factors[] = {graph.load(image, element(point, at, imageLoops)),
                      graph.load(filter, element(point, at, filterLoops))};
    if (type.isInteger())
      for (Expr &factor : factors)
        factor = pool.op<ExtSIOp>(factor, type);
    Expr value =
        type.isInteger() ? pool.op<MulIOp>(factors) : pool.op<MulFOp>(factors);
    if (!channelLoops.empty()) {
      Expr running = pool.leaf(ExprNode::Accumulator, type, 0);
      stage.accumulators.push_back({pool.number(type, 0), add(running, value)});
      value = running;
    }
    stage.stores.push_back({stage.parallelPoint(), value});
    stage.result = graph.addTensor(type, stage.parallelExtents());
    return before.emplace_back(std::move(stage)).result;
  }

  Expr add(Expr a, Expr b) {
    return type.isInteger() ? pool.op<AddIOp>({a, b}) : pool.op<AddFOp>({a, b});
  }

  /// The sums have wrapped around, so an odd divisor's inverse stands in for
  /// it.
  Expr unscaled(Expr sum) {
    APInt divisor(32, (matrices[0].scale * matrices[1].scale).denominator());
    if (divisor.isOne())
      return sum;
    unsigned shift = divisor.countr_zero();
    Expr inverse = pool.constant(
        IntegerAttr::get(type, divisor.lshr(shift).multiplicativeInverse()));
    return pool.op<ShRSIOp>(
        {pool.op<MulIOp>({sum, inverse}), pool.number(type, shift)});
  }

  void transformOutput() {
    Expr running = matchReduction(source)->running;
    Expr init = source.accumulators[0].init, epilogue = source.stores[0].value;
    unsigned rank = source.parallelLoops;
    source.extents.assign(tiled.begin(), tiled.begin() + rank);
    source.accumulators.clear();
    source.stores.clear();
    SmallVector<Index, 4> at = source.loops();
    at.resize(tiled.size());
    for (unsigned loop : phaseLoops) {
      source.extents.push_back(tiled[loop]);
      at[loop] = source.loop(source.parallelLoops++);
    }
    auto sumAt = [&](int point) {
      const Group &group = *llvm::find_if(groups, [&](const Group &each) {
        return numbers[point] < each.first + each.count;
      });
      return graph.load(
          group.sums, element(numbers[point] - group.first, at, productLoops));
    };
    transformWindow(
        pool, matrices[0].at, matrices[1].at,
        [&](int i, int j) { return sumAt(i * matrices[1].alpha() + j); },
        [&](int i, int j, Expr sum) {
          SmallVector<Index, 4> pixel(ArrayRef(at).take_front(rank));
          for (const Way &way : ways)
            pixel[way.outputLoop] = way.output(at, along(way, i, j));
          // A lone window is cut off here, and others as the program runs.
          for (auto [index, extent] :
               llvm::zip_equal(pixel, graph.tensors[source.result].shape))
            if (extent.constant() && provablyAtMost(extent, index))
              return;
          Expr start = pool.atLoops(init, pixel);
          Expr total = add(unscaled(sum),
                           centres ? add(start, sumAt(centrePoint())) : start);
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
  /// Of the sums, and of their factors.
  Type type, transformed;
  /// Vertical, then horizontal.
  SmallVector<WinogradMatrices, 2> matrices;
  int64_t runLength;
  bool centres;
  SmallVector<Way, 2> ways;
  SmallVector<Group, 1> groups;
  /// Per point, its place in the transformed tensors.
  SmallVector<int> numbers;
  SmallVector<unsigned> channelLoops, phaseLoops, imageLoops, filterLoops,
      productLoops;
};

} // namespace

void applyWinograd(Graph &graph, Stage &stage, const Convolution &conv,
                   const Variant &variant, bool centres,
                   std::vector<Stage> &before) {
  stage.algorithm = "winograd " + variantName(conv, variant);
  stage.sourceFlops = 2 * graph.typicalVolume(stage.extents);
  Rewriter(graph, stage, conv, variant, centres, before).run();
  stage.overhangs = stage.storesWindow();
}

void bindWrittenTransforms(Graph &graph) {
  auto readers = graph.readers();
  for (Stage &stage : graph.stages) {
    ArrayRef<unsigned> users = readers[stage.result];
    if (users.size() != 1 || !graph.stages[users[0]].storesWindow())
      continue;
    if (stage.reduces() && !graph.stages[users[0]].isAdded)
      stage.longestRun = usualRun;
    stage.staysWithConsumer |= stage.longestRun || !stage.reduces();
  }
}

} // namespace tw
