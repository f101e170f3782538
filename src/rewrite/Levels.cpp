#include "rewrite/Levels.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "rewrite/KnownValues.h"

namespace tw {
namespace {

using namespace arith;

/// A float that is an i32 `level` times `scale`, or times 1 where that is null.
struct Scaled {
  Expr level = nullptr, scale = nullptr;
};

class LevelFinder {
public:
  LevelFinder(Graph &graph, const Stage &stage, std::vector<Stage> &before,
              const DenseMap<TensorId, size_t> &positions)
      : graph(graph), pool(graph.pool), stage(stage), before(before),
        positions(positions),
        i32(IntegerType::get(stage.stores[0].value->type.getContext(), 32)) {}

  Scaled find(Expr expr, int depth = 0) {
    constexpr int deepest = 12;
    if (depth == deepest)
      return {};
    if (expr->is<SIToFPOp, UIToFPOp>())
      return {widened(expr)};
    if (expr->is<SubFOp>())
      return {difference(expr)};
    if (expr->is<MulFOp>())
      for (int side : {0, 1})
        if (Expr scale = expr->operands[1 - side]; !isReduced(scale))
          if (Scaled inner = find(expr->operands[side], depth + 1); inner.level)
            return {inner.level, times(inner.scale, scale)};
    const Stage *producer = producerOf(expr);
    if (!producer)
      return {};
    Expr value = producer->stores[0].value;
    if (!value->isGuarded())
      return find(pool.atLoops(value, expr->indices), depth + 1);
    return findPadded(*producer, expr, depth);
  }

  /// Whether the levels are for a maximum, whose padding is minus infinity.
  bool isForMaximum = false;

  Expr times(Expr a, Expr b) {
    return a && b ? pool.op<MulFOp>({a, b}) : a ? a : b;
  }

private:
  bool isReduced(Expr expr) const {
    return llvm::any_of(loopsUsed(stage, expr), [&](unsigned loop) {
      return loop >= stage.parallelLoops;
    });
  }

  const Stage *producerOf(Expr load) const {
    if (load->kind != ExprNode::Load || load->isGuarded() ||
        !positions.contains(load->id))
      return nullptr;
    const Stage &producer = before[positions.at(load->id)];
    bool mustStay = graph.named.contains(producer.name) &&
                    !producer.stores[0].value->isGuarded();
    return producer.reduces() || producer.storesWindow() || mustStay
               ? nullptr
               : &producer;
  }

  Expr widened(Expr conversion) {
    Expr whole = conversion->operands[0];
    bool isSigned = conversion->is<SIToFPOp>();
    if (storageBytes(whole->type) < 4)
      return isSigned ? pool.op<ExtSIOp>(whole, i32)
                      : pool.op<ExtUIOp>(whole, i32);
    return whole->type == i32 && isSigned ? whole : nullptr;
  }

  /// The zero point may be taken off as a float.
  Expr difference(Expr expr) {
    SmallVector<Expr, 2> parts;
    for (Expr operand : expr->operands) {
      auto number = dyn_cast_if_present<FloatAttr>(operand->value);
      double value = number ? number.getValueAsDouble() : NAN;
      parts.push_back(operand->is<SIToFPOp, UIToFPOp>() ? widened(operand)
                      : std::abs(value) < 0x1p16 && value == std::trunc(value)
                          ? pool.number(i32, value)
                          : nullptr);
    }
    return parts[0] && parts[1] ? pool.op<SubIOp>(parts) : nullptr;
  }

  /// Whether every window along `index` has an element inside `extent`.
  bool alwaysMeets(const Index &index, const Index &extent) const {
    SmallVector<Index> first(stage.extents.size()), last = first;
    for (auto [loop, trips] : llvm::enumerate(stage.extents)) {
      std::optional<Index> step = index.coefficientOf(loop);
      bool isTap = loop >= stage.parallelLoops;
      if (!step || step->bounds().low < 0 || (isTap && step->bounds().high > 1))
        return false;
      (isTap ? first : last)[loop] = trips - 1;
    }
    return provablyAtMost(0, atLoops(index, first)) &&
           provablyAtMost(atLoops(index, last) + 1, extent) && extent != 0;
  }

  /// Padding with zeros becomes padding of the integers with their zero point.
  Scaled findPadded(Stage pad, Expr read, int depth) {
    Expr guarded = pad.stores[0].value, outside = guarded->operands[0];
    while (const Stage *source = producerOf(outside))
      outside = pool.atLoops(source->stores[0].value, outside->indices);
    auto number = dyn_cast_if_present<FloatAttr>(outside->value);
    SmallVector<Index, 4> at = pool.atLoops(guarded, read->indices)->indices;
    if (!number ||
        number.getValueAsDouble() != (isForMaximum ? -INFINITY : 0) ||
        (isForMaximum &&
         !llvm::all_of_zip(at, graph.tensors[guarded->id].shape,
                           [&](const Index &index, const Index &extent) {
                             return alwaysMeets(index, extent);
                           })))
      return {};
    Scaled inner = find(graph.load(guarded->id, at), depth + 1);
    if (!inner.level)
      return {};
    bool hasZero = inner.level->is<SubIOp>();
    Expr wide = hasZero ? inner.level->operands[0] : inner.level,
         zero = hasZero ? inner.level->operands[1] : pool.number(i32, 0);
    if (!wide->is<ExtSIOp, ExtUIOp>() || !loopsUsed(stage, zero).empty() ||
        (inner.scale && !loopsUsed(stage, inner.scale).empty()))
      return {};
    Expr narrow = wide->operands[0];
    KnownValues known{graph, before, stage};
    Bounds held = known.rangeOf(wide), needed = known.rangeOf(zero);
    if (narrow->kind != ExprNode::Load || narrow->isGuarded() ||
        narrow->indices != at ||
        graph.tensors[narrow->id].shape != graph.tensors[guarded->id].shape ||
        needed.low < held.low || needed.high > held.high)
      return {};
    if (isForMaximum)
      zero = pool.number(i32, held.low);
    pad.stores[0].value = graph.load(narrow->id, guarded->indices,
                                     pool.op<TruncIOp>(zero, narrow->type));
    pad.result = graph.addTensor(narrow->type, pad.extents);
    before.push_back(pad);
    return {pool.replace(inner.level, narrow,
                         graph.load(pad.result, read->indices)),
            inner.scale};
  }

  Graph &graph;
  ExprPool &pool;
  const Stage &stage;
  std::vector<Stage> &before;
  const DenseMap<TensorId, size_t> &positions;
  Type i32;
};

void multiplyLevelsOf(Graph &graph, Stage &stage, std::vector<Stage> &before,
                      const DenseMap<TensorId, size_t> &positions) {
  std::optional<Contraction> contraction = matchContraction(stage);
  if (!contraction || !contraction->factors[0]->type.isF32())
    return;
  LevelFinder finder(graph, stage, before, positions);
  std::array<Scaled, 2> factors;
  double largestSum = 1;
  for (auto [factor, source] : llvm::zip_equal(factors, contraction->factors)) {
    if (!(factor = finder.find(source)).level)
      return;
    Bounds range = KnownValues{graph, before, stage}.rangeOf(factor.level);
    largestSum *= std::max(-range.low, range.high);
  }
  for (const Index &extent : stage.reductionExtents())
    largestSum *= extent.bounds().high;
  if (largestSum > INT32_MAX)
    return;

  ExprPool &pool = graph.pool;
  Expr real = matchReduction(stage)->running;
  Expr whole = pool.leaf(ExprNode::Accumulator, factors[0].level->type, 0);
  Expr scaled = finder.times(pool.op<SIToFPOp>(whole, real->type),
                             finder.times(factors[0].scale, factors[1].scale));
  Expr &value = stage.stores[0].value;
  value = pool.replace(value, real,
                       pool.op<AddFOp>({scaled, stage.accumulators[0].init}));
  stage.accumulators[0] = {
      pool.number(whole->type, 0),
      pool.op<AddIOp>(
          {whole, pool.op<MulIOp>({factors[0].level, factors[1].level})})};
}

/// A positive scale keeps the order, so the bytes themselves are compared.
void compareLevelsOf(Graph &graph, Stage &stage, std::vector<Stage> &before,
                     const DenseMap<TensorId, size_t> &positions) {
  std::optional<Reduction> maximum = matchReduction(stage);
  if (!maximum || !maximum->combine->is<MaximumFOp>() ||
      !maximum->term->type.isF32() ||
      llvm::any_of(stage.reductionExtents(),
                   [](const Index &taps) { return taps.bounds().low < 1; }))
    return;
  LevelFinder finder(graph, stage, before, positions);
  finder.isForMaximum = true;
  Scaled term = finder.find(maximum->term);
  if (!term.level || !term.scale)
    return;
  Expr wide = term.level->is<SubIOp>() ? term.level->operands[0] : term.level;
  KnownValues known{graph, before, stage};
  if (!wide->is<ExtSIOp, ExtUIOp>() || !wide->operands[0]->type.isInteger(8) ||
      (wide != term.level &&
       !loopsUsed(stage, term.level->operands[1]).empty()) ||
      known.rangeOf(term.level).low == INT32_MIN ||
      !known.forEachRun(term.scale, 0,
                        [](ArrayRef<int64_t>, ArrayRef<double> scales) {
                          return llvm::all_of(scales, [](double scale) {
                            return scale > 0 && std::isfinite(scale);
                          });
                        }))
    return;

  ExprPool &pool = graph.pool;
  Expr narrow = wide->operands[0],
       running = pool.leaf(ExprNode::Accumulator, narrow->type, 0);
  Expr real = pool.op<MulFOp>(
      {pool.op<SIToFPOp>(pool.replace(term.level, narrow, running),
                         maximum->term->type),
       term.scale});
  Expr &value = stage.stores[0].value;
  value = pool.replace(value, maximum->running,
                       pool.op<MaximumFOp>({stage.accumulators[0].init, real}));
  stage.accumulators[0] =
      wide->is<ExtSIOp>() ? Accumulator{pool.number(narrow->type, INT8_MIN),
                                        pool.op<MaxSIOp>({running, narrow})}
                          : Accumulator{pool.number(narrow->type, 0),
                                        pool.op<MaxUIOp>({running, narrow})};
}

} // namespace

void computeOnLevels(Graph &graph) {
  DenseMap<TensorId, size_t> positions;
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    multiplyLevelsOf(graph, stage, before, positions);
    compareLevelsOf(graph, stage, before, positions);
    positions[stage.result] = before.size();
  });
}

} // namespace tw
