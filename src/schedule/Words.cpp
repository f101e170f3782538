#include "schedule/Words.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "rewrite/Constants.h"
#include "rewrite/KnownValues.h"
#include "schedule/Contiguity.h"

namespace tw {
namespace {

using namespace arith;

/// A factor as `value - zero`, where an instruction can take `value`. `zero`
/// may be null, and is the same all along the sum.
struct Fitted {
  Expr value, zero;
};

class WordMaker {
public:
  WordMaker(Graph &graph, Stage &stage, const DenseSet<TensorId> &adaptable,
            std::vector<Stage> &before, Expr rows, Expr columns, unsigned loop)
      : graph(graph), pool(graph.pool), stage(stage), adaptable(adaptable),
        before(before), rows(rows), columns(columns), loop(loop),
        i32(rows->type) {}

  bool suits(Product product) {
    std::optional<Fitted> fitted = fit(columns, product->columnBits, true);
    return fitted && fit(rows, product->rowBits(), product->rowsAreSigned) &&
           (!product->saturates || pairsStayInRange(fitted->value));
  }

  /// How many factors would be left with a zero point.
  int correctionsFor(Product product) {
    std::optional<Fitted> left = fit(rows, product->rowBits(),
                                     product->rowsAreSigned),
                          right = fit(columns, product->columnBits, true);
    return (left && left->zero) + 2 * (right && right->zero);
  }

  void apply(Product product) {
    Fitted left = *fit(rows, product->rowBits(), product->rowsAreSigned),
           right = *fit(columns, product->columnBits, true);
    // (a - x)(b - y) = ab - x(b - y) - ya.
    Expr init = stage.accumulators[0].init;
    for (auto [zero, other] :
         {std::pair(left.zero, columns), std::pair(right.zero, left.value)})
      if (zero)
        init = pool.op<SubIOp>({init, pool.op<MulIOp>({zero, sumOf(other)})});
    if (graph.isKnown(init) && left.zero &&
        isStatic(extentsOf(loopsUsed(stage, init))))
      init = materialize(graph, stage, init, loopsUsed(stage, init), "start",
                         before);

    depth = product->depth;
    Expr narrowRows = storeRows(narrowed(left.value, product->rowBits())),
         narrowColumns = narrowed(right.value, product->columnBits);
    if (isRagged())
      narrowColumns = padded(materialize(graph, stage, narrowColumns,
                                         loopsUsed(stage, narrowColumns),
                                         "columns", before));

    stage.extents[loop] = ceilDiv(stage.extents[loop], depth);
    ExprNode word = *elementOfWord(narrowRows, 0);
    word.type = i32;
    Expr dot = pool.intern(
        {.kind = ExprNode::Dot,
         .type = i32,
         .id = product.row,
         .operands = {pool.intern(std::move(word)), wordOf(narrowColumns)}});
    stage.accumulators[0] = {
        init, pool.op<AddIOp>({pool.leaf(ExprNode::Accumulator, i32, 0), dot})};
  }

private:
  KnownValues known() const { return {graph, before, stage}; }
  Type integer(int bits) const {
    return IntegerType::get(i32.getContext(), bits);
  }
  bool isRagged() const { return mod(stage.extents[loop], depth) != 0; }
  SmallVector<Index> extentsOf(ArrayRef<unsigned> loops) const {
    return llvm::map_to_vector(
        loops, [&](unsigned each) { return stage.extents[each]; });
  }

  std::optional<Fitted> fit(Expr factor, int bits, bool isSigned) {
    int64_t low = isSigned ? llvm::minIntN(bits) : 0,
            high = low + llvm::maxUIntN(bits);
    Bounds range = known().rangeOf(factor);
    if (range.low >= low && range.high <= high)
      return Fitted{factor, nullptr};
    Fitted fitted{factor, nullptr};
    if (factor->is<SubIOp>() &&
        llvm::all_of(loopsUsed(stage, factor->operands[1]), [&](unsigned each) {
          return each < stage.parallelLoops;
        })) {
      fitted = {factor->operands[0], factor->operands[1]};
      range = known().rangeOf(fitted.value);
    }
    if (range.high - range.low > high - low)
      return std::nullopt;
    if (range.low >= low && range.high <= high)
      return fitted;
    Expr shift = pool.number(i32, low - range.low);
    return Fitted{pool.op<AddIOp>({fitted.value, shift}),
                  fitted.zero ? pool.op<AddIOp>({fitted.zero, shift}) : shift};
  }

  /// Whether 16 bits hold each pair's sum of products, whatever the rows.
  bool pairsStayInRange(Expr weights) const {
    return known().forEachRun(
        weights, loop, [](ArrayRef<int64_t>, ArrayRef<double> values) {
          for (size_t second = 1; second < values.size(); second += 2)
            if (UINT8_MAX * std::abs(values[second - 1] + values[second]) >
                INT16_MAX)
              return false;
          return true;
        });
  }

  Expr narrowed(Expr value, int bits) {
    if (value->is<ExtSIOp, ExtUIOp>() &&
        value->operands[0]->type.isInteger(bits))
      return value->operands[0];
    return pool.op<TruncIOp>(value, integer(bits));
  }

  /// `term` summed over the reduction, by a stage of its own.
  Expr sumOf(Expr term) {
    Expr running = pool.leaf(ExprNode::Accumulator, i32, 0);
    return reduceApart(
        graph, stage, stage.parallelLoops,
        {{pool.number(i32, 0), pool.op<AddIOp>({running, term})}}, running,
        "sum", before);
  }

  void moveLoopInnermost(Expr load) {
    Tensor &tensor = graph.tensors[load->id];
    tensor.layout = Layout::withInnermost(*dimensionAlong(load->indices, loop),
                                          tensor.shape);
  }

  SmallVector<Index, 4> inWholeWords(Expr load) const {
    SmallVector<Index, 4> shape = graph.tensors[load->id].shape;
    Index &extent = shape[*dimensionAlong(load->indices, loop)];
    extent = ceilDiv(extent, depth) * depth;
    return shape;
  }

  /// A copy with zeros up to a whole word.
  Expr padded(Expr load) {
    before.push_back(graph.makeHelper(
        stage, "words", inWholeWords(load), [&](ArrayRef<Index> at) {
          return graph.load(load->id, at, pool.number(load->type, 0));
        }));
    return graph.load(before.back().result, load->indices);
  }

  /// A load of `value` whose neighbours along the loop follow it in memory.
  Expr storeRows(Expr value) {
    bool isLaidOut = false;
    if (value->kind == ExprNode::Load && !value->isGuarded() &&
        llvm::is_contained(value->indices, stage.loop(loop)) &&
        dimensionAlong(value->indices, loop) && !isRagged()) {
      if (adaptable.contains(value->id) &&
          llvm::count_if(stage.reads(),
                         [&](Expr read) { return read->id == value->id; }) == 1)
        moveLoopInnermost(value);
      const Layout &layout = graph.tensors[value->id].layout;
      isLaidOut =
          layout.axes.back() == Axis{*dimensionAlong(value->indices, loop)} &&
          layout.strides.back() == 1;
    }
    if (isLaidOut)
      return value;
    if (Expr image = slidingLoad(stage, value))
      value = copyImage(value, image);
    else
      value = materialize(graph, stage, value, loopsUsed(stage, value), "rows",
                          before);
    moveLoopInnermost(value);
    if (isRagged() && !slidingLoad(stage, value))
      value = padded(value);
    moveLoopInnermost(value);
    return value;
  }

  /// Its padding is done on the way.
  Expr copyImage(Expr value, Expr image) {
    auto producer = llvm::find_if(
        before, [&](const Stage &each) { return each.result == image->id; });
    bool takesOver = adaptable.contains(image->id) &&
                     !producer->storesWindow() &&
                     producer->stores[0].value->isGuarded();
    Expr outside = isRagged() ? pool.number(image->type, 0) : nullptr;
    Stage copy = graph.makeHelper(
        stage, "rows", inWholeWords(image), [&](ArrayRef<Index> at) {
          return pool.replace(value, image,
                              takesOver
                                  ? pool.atLoops(producer->stores[0].value, at)
                                  : graph.load(image->id, at, outside));
        });
    return graph.load(before.emplace_back(std::move(copy)).result,
                      image->indices);
  }

  Expr elementOfWord(Expr value, int element) {
    SmallVector<Index, 4> at = stage.loops();
    at[loop] = at[loop] * depth + element;
    return pool.atLoops(value, at);
  }

  Expr wordOf(Expr value) {
    int bits = value->type.getIntOrFloatBitWidth();
    Type type = integer(bits * depth);
    Expr word = pool.op<ExtUIOp>(elementOfWord(value, 0), type);
    for (int element = 1; element < depth; ++element)
      word = pool.op<OrIOp>(
          {word, pool.op<ShLIOp>(
                     {pool.op<ExtUIOp>(elementOfWord(value, element), type),
                      pool.number(type, element * bits)})});
    return word;
  }

  Graph &graph;
  ExprPool &pool;
  Stage &stage;
  const DenseSet<TensorId> &adaptable;
  std::vector<Stage> &before;
  Expr rows, columns;
  /// The loop of the reduction whose trips make words.
  unsigned loop;
  Type i32;
  int depth = 1;
};

/// The longest loop of the sum that does not slide.
std::optional<unsigned> wordLoop(Graph &graph, const Stage &stage, Expr rows,
                                 Expr columns) {
  Expr image = slidingLoad(stage, rows);
  if (image &&
      (image->isGuarded() ||
       !loopsUsed(stage, graph.pool.replace(rows, image,
                                            graph.pool.number(image->type, 0)))
            .empty()))
    return std::nullopt;
  std::optional<unsigned> best;
  for (unsigned loop = stage.parallelLoops; loop < stage.extents.size();
       ++loop) {
    std::optional<unsigned> dimension =
        image ? dimensionAlong(image->indices, loop) : std::nullopt;
    bool isWhole =
        dimension && image->indices[*dimension] == stage.loop(loop) &&
        graph.tensors[image->id].shape[*dimension] == stage.extents[loop];
    if (usesVariable(rows, loop) && usesVariable(columns, loop) &&
        (!image || isWhole) &&
        (!best || graph.typical(stage.extents[loop]) >=
                      graph.typical(stage.extents[*best])))
      best = loop;
  }
  return best;
}

} // namespace

void multiplyWords(Graph &graph, Stage &stage, unsigned vectorLoop,
                   const Target &target, const DenseSet<TensorId> &adaptable,
                   std::vector<Stage> &before) {
  std::optional<Contraction> contraction = matchContraction(stage);
  if (!contraction || !contraction->factors[0]->type.isInteger(32) ||
      llvm::is_contained(stage.extents, Index(0)))
    return;
  int side = llvm::is_contained(contraction->ownLoops[1], vectorLoop);
  Expr columns = contraction->factors[side],
       rows = contraction->factors[1 - side];
  std::optional<unsigned> loop = wordLoop(graph, stage, rows, columns);
  if (!loop || !llvm::is_contained(contraction->ownLoops[side], vectorLoop) ||
      slidingLoad(stage, columns))
    return;

  // With few rows, the columns' bytes count for more than the arithmetic.
  double rowCount = 1;
  for (unsigned own : contraction->ownLoops[1 - side])
    rowCount *= graph.typical(stage.extents[own], Few);
  WordMaker maker(graph, stage, adaptable, before, rows, columns, *loop);
  auto cost = [&](Product product) {
    double lanes = target.vectorBytes / 4.0;
    double parts =
        std::max(1.0, double(target.vectorBytes) / product.widestBytes);
    return rowCount * parts * product->time / product->depth /
               target.costs.fmasPerCycle +
           lanes * product->columnBits / 8 / target.costs.bytesPerCycle.level3;
  };
  std::vector<Product> products = target.products;
  llvm::sort(products, [&](Product a, Product b) {
    return cost(a) != cost(b)
               ? cost(a) < cost(b)
               : maker.correctionsFor(a) < maker.correctionsFor(b);
  });

  for (Product product : products)
    if (maker.suits(product))
      return maker.apply(product);
}

} // namespace tw
