#include "rewrite/Winograd.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "symbolic/WinogradMatrices.h"

namespace tw {
namespace {

using Matrix = std::vector<std::vector<Rational>>;

/// Unlike the program's own `math.fma`, this is fused only where the CPU can.
Expr multiplyAdd(ExprPool &pool, Expr a, Expr b, Expr addend) {
  ExprNode node = *pool.op<math::FmaOp>({a, b, addend});
  node.attribute = UnitAttr::get(a->type.getContext());
  return pool.intern(std::move(node));
}

/// Multiplies by a constant matrix with few operations. The points come in
/// pairs of opposite sign, so rows and columns do too, and share their sums.
class Multiplier {
public:
  Multiplier(ExprPool &pool, const Matrix &matrix)
      : pool(pool), matrix(matrix) {}

  SmallVector<Expr> apply(ArrayRef<Expr> inputs) {
    SmallVector<Expr> outputs;
    for (size_t row = 0; row < matrix.size(); ++row) {
      if (row + 1 == matrix.size() || !mirrors(matrix[row], matrix[row + 1])) {
        outputs.push_back(combinePairs(matrix[row], inputs));
        continue;
      }
      Terms same, opposite;
      for (auto [a, b, input] :
           llvm::zip_equal(matrix[row], matrix[row + 1], inputs))
        if (a != 0)
          (a == b ? same : opposite).emplace_back(a, input);
      Expr even = sum(same);
      Rational factor = opposite.back().first;
      for (auto &term : opposite)
        term.first = term.first / factor;
      Expr odd = sum(opposite);
      outputs.append(
          {addScaled(even, factor, odd), addScaled(even, -factor, odd)});
      ++row;
    }
    return outputs;
  }

private:
  using Terms = SmallVector<std::pair<Rational, Expr>>;

  static bool mirrors(ArrayRef<Rational> a, ArrayRef<Rational> b) {
    bool same = false, opposite = false;
    for (auto [x, y] : llvm::zip_equal(a, b)) {
      if (x != y && x != -y)
        return false;
      if (x != 0)
        (x == y ? same : opposite) = true;
    }
    return same && opposite;
  }

  bool columnsMirror(size_t column) const {
    return column + 1 < matrix[0].size() &&
           llvm::all_of(matrix, [&](const auto &row) {
             return row[column] == row[column + 1] ||
                    row[column] == -row[column + 1];
           });
  }

  Expr combinePairs(ArrayRef<Rational> row, ArrayRef<Expr> inputs) {
    Terms terms;
    for (size_t column = 0; column < row.size(); ++column) {
      Rational weight = row[column];
      if (weight == 0)
        continue;
      Expr input = inputs[column];
      if (columnsMirror(column)) {
        ++column;
        input = addScaled(input, row[column] / weight, inputs[column]);
      }
      terms.emplace_back(weight, input);
    }
    return sum(terms);
  }

  Expr number(Rational value, Type type) {
    return pool.constant(FloatAttr::get(
        type, value.round(cast<FloatType>(type).getFloatSemantics())));
  }

  Expr addScaled(Expr base, Rational weight, Expr term) {
    if (weight == 1)
      return pool.op<arith::AddFOp>({base, term});
    if (weight == -1)
      return pool.op<arith::SubFOp>({base, term});
    return multiplyAdd(pool, term, number(weight, term->type), base);
  }

  Expr sum(Terms terms) {
    // Starting from a weight of one saves a multiplication.
    auto *plain =
        llvm::find_if(terms, [](const auto &term) { return term.first == 1; });
    if (plain != terms.end())
      std::swap(*plain, terms.front());
    auto [weight, total] = terms.front();
    if (weight != 1)
      total = pool.op<arith::MulFOp>({total, number(weight, total->type)});
    for (auto [factor, term] : llvm::drop_begin(terms))
      total = addScaled(total, factor, term);
    return total;
  }

  ExprPool &pool;
  const Matrix &matrix;
};

/// `vertical * input * transpose(horizontal)`, handed to `use` as each row is
/// finished. Code is emitted in this order, which keeps few values alive.
void transform(ExprPool &pool, const Matrix &vertical, const Matrix &horizontal,
               function_ref<Expr(int, int)> input,
               function_ref<void(int, int, Expr)> use) {
  SmallVector<SmallVector<Expr>> rows(vertical.size());
  for (size_t j = 0; j < horizontal[0].size(); ++j) {
    SmallVector<Expr> column;
    for (size_t i = 0; i < vertical[0].size(); ++i)
      column.push_back(input(i, j));
    for (auto [row, value] :
         llvm::zip_equal(rows, Multiplier(pool, vertical).apply(column)))
      row.push_back(value);
  }
  for (auto [i, row] : llvm::enumerate(rows))
    for (auto [j, value] :
         llvm::enumerate(Multiplier(pool, horizontal).apply(row)))
      use(i, j, value);
}

/// The new stages keep the convolution's loops, by number. An output loop
/// counts tiles; one that a stage does not need has a single trip.
class Rewriter {
public:
  Rewriter(Graph &graph, Stage &source, const Convolution &conv,
           ArrayRef<int> outputs, std::vector<Stage> &before)
      : graph(graph), pool(graph.pool), source(source), conv(conv),
        before(before), tiled(source.extents), type(conv.image->type) {
    if (conv.directions.size() == 1)
      matrices.push_back(accurateMatrices(1, 1));
    for (auto [direction, m] : llvm::zip_equal(conv.directions, outputs)) {
      matrices.push_back(accurateMatrices(m, direction.taps));
      tiled[direction.outputLoop] = ceilDiv(tiled[direction.outputLoop], m);
    }
    SmallVector<unsigned> tiles =
        llvm::map_to_vector(conv.directions, [](const auto &direction) {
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
    return matrices[direction + 2 - conv.directions.size()];
  }
  /// Of the two coordinates in a window, that of `direction`.
  int along(size_t direction, int i, int j) const {
    return direction + 1 == conv.directions.size() ? j : i;
  }

  Stage helper(StringRef role, ArrayRef<Index> extents) {
    Stage stage{SmallVector<Index, 4>(extents), unsigned(extents.size())};
    stage.name = source.name + "." + role.str();
    stage.sources = source.sources;
    stage.isHelper = true;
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
    transform(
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
          for (auto [number, direction] : llvm::enumerate(conv.directions))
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
    for (auto [number, direction] : llvm::enumerate(conv.directions)) {
      used[direction.dimension] =
          source.extents[direction.outputLoop] + direction.taps - 1;
      shape[direction.dimension] =
          tiled[direction.outputLoop] * matricesOf(number).m + direction.taps -
          1;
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
          for (auto [number, direction] : llvm::enumerate(conv.directions))
            at[direction.outputLoop] =
                at[direction.outputLoop] * matricesOf(number).m +
                along(number, i, j);
          return pool.atLoops(image, at);
        });
  }

  TensorId multiply(TensorId image, TensorId filter) {
    Stage stage = helper("product", element(points(), tiled, productLoops));
    llvm::append_range(stage.extents, extentsOf(conv.channelLoops));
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
    transform(
        pool, matrices[0].at, matrices[1].at,
        [&](int i, int j) {
          return graph.load(
              product, element(i * matrices[1].alpha() + j, at, productLoops));
        },
        [&](int i, int j, Expr sum) {
          SmallVector<Index, 4> pixel = at;
          for (auto [number, direction] : llvm::enumerate(conv.directions))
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
         spell(conv.directions.front().taps, conv.directions.back().taps);
}

void applyWinograd(Graph &graph, Stage &stage, const Convolution &conv,
                   ArrayRef<int> outputs, std::vector<Stage> &before) {
  stage.algorithm = "winograd " + variantName(conv, outputs);
  stage.sourceFlops = 2 * graph.typicalVolume(stage.extents);
  Rewriter(graph, stage, conv, outputs, before).run();
}

} // namespace tw
