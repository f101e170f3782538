#include "rewrite/Attention.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "rewrite/CausalMask.h"
#include "rewrite/Simplify.h"

namespace tw {
namespace {

using namespace arith;

bool isZero(Expr expr) {
  auto number = dyn_cast_if_present<FloatAttr>(expr->value);
  return number && number.getValue().isZero();
}

class Finder {
public:
  explicit Finder(Graph &graph)
      : graph(graph), pool(graph.pool), readers(graph.readers()) {
    for (Stage &stage : graph.stages)
      producers[stage.result] = &stage;
  }

  bool tryFactor(Stage &mix, Contraction contraction, int side) {
    Expr weights = contraction.factors[side];
    Stage *quotient = producerOf(weights, 1);
    if (!quotient || quotient->reduces() ||
        graph.named.contains(quotient->name) ||
        contains(contraction.factors[1 - side], ExprNode::Checked) ||
        llvm::count_if(mix.reads(),
                       [&](Expr read) { return read->id == weights->id; }) != 1)
      return false;
    unsigned key = llvm::find(weights->indices, mix.loop(mix.parallelLoops)) -
                   weights->indices.begin();
    if (key == weights->indices.size() ||
        quotient->extents[key] != mix.extents.back() ||
        llvm::count_if(weights->indices, [&](const Index &index) {
          return index.uses(mix.parallelLoops);
        }) != 1)
      return false;
    std::optional<Softmax> softmax = match(*quotient, key);
    if (!softmax)
      return false;
    divideAfterwards(mix, contraction, side, *softmax);
    return true;
  }

private:
  struct Softmax {
    Stage *peak, *powers, *total;
    unsigned key;
    /// In the quotient: all of it, and its loads of the two other stages.
    Expr value, power, sum, scores;
  };

  /// The stage whose result `load` reads, if it has just that many readers.
  Stage *producerOf(Expr load, size_t count) const {
    if (load->kind != ExprNode::Load || load->isGuarded() ||
        graph.tensors[load->id].role != Tensor::Temporary ||
        readers[load->id].size() != count)
      return nullptr;
    Stage *stage = producers.lookup(load->id);
    return stage && !stage->storesWindow() ? stage : nullptr;
  }

  /// What `row` reduces, as `stage` would read it along `key`, given the `load`
  /// by which `stage` reads the outcome.
  Expr termOf(const Stage &row, Expr load, const Stage &stage, unsigned key) {
    std::optional<Reduction> reduction = matchReduction(row);
    if (!reduction || row.extents.size() != row.parallelLoops + 1 ||
        row.extents.back() != stage.extents[key] || usesVariable(load, key))
      return nullptr;
    SmallVector<Index, 4> point = load->indices;
    point.push_back(stage.loop(key));
    return pool.atLoops(reduction->term, point);
  }

  std::optional<Softmax> match(const Stage &quotient, unsigned key) {
    Softmax found{.key = key, .value = quotient.stores[0].value};
    if (!found.value->is<DivFOp, MulFOp>() ||
        storageBytes(found.value->type) < 4)
      return std::nullopt;
    found.power = found.value->operands[0];
    Expr divisor = found.value->operands[1];
    if (found.value->is<MulFOp>() && usesVariable(divisor, key))
      std::swap(found.power, divisor);
    auto loads = llvm::filter_to_vector(
        nodesOf(divisor), [](Expr node) { return node->readsTensor(); });
    if (loads.size() != 1 || usesVariable(divisor, key) ||
        !(found.powers = producerOf(found.power, 2)) ||
        !(found.total = producerOf(found.sum = loads[0], 1)) ||
        found.power->indices != quotient.loops() ||
        found.powers->extents != quotient.extents ||
        termOf(*found.total, found.sum, quotient, key) != found.power ||
        !matchReduction(*found.total)->isFloatSum() ||
        !isZero(found.total->accumulators[0].init))
      return std::nullopt;
    // Only a division by the sum is indifferent to the maximum's exact value.
    divisor = pool.replace(
        divisor, found.sum,
        pool.replace(
            pool.atLoops(found.total->stores[0].value, found.sum->indices),
            matchReduction(*found.total)->running, found.sum));
    if (divisor !=
        (found.value->is<DivFOp>()
             ? found.sum
             : pool.op<DivFOp>({pool.number(divisor->type, 1), found.sum})))
      return std::nullopt;

    Expr power = found.powers->stores[0].value;
    if (power->hint != ExprNode::NotPositive)
      return std::nullopt;
    found.scores = power->operands[0]->operands[0];
    Expr peak = power->operands[0]->operands[1];
    if (!(found.peak = producerOf(peak, 1)) ||
        termOf(*found.peak, peak, *found.powers, key) != found.scores ||
        peak->indices != found.sum->indices ||
        found.peak->extents != found.total->extents)
      return std::nullopt;
    auto start =
        dyn_cast_if_present<FloatAttr>(found.peak->accumulators[0].init->value);
    if (!start ||
        !(start.getValue().isNaN() || start.getValueAsDouble() <= -1e38))
      return std::nullopt;
    return found;
  }

  void divideAfterwards(Stage &mix, Contraction contraction, int side,
                        const Softmax &softmax) {
    ArrayRef<Index> at = contraction.factors[side]->indices;
    Type type = softmax.value->type;
    Expr running = matchReduction(mix)->running;
    Accumulator &sum = mix.accumulators[0];
    Expr total = pool.atLoops(softmax.sum, at);
    // With no keys there is nothing to divide. Otherwise a sum of zero is a row
    // of minus infinities, and gives NaN, as it did.
    if (mix.extents.back().bounds().low < 1) {
      Type index = IndexType::get(type.getContext());
      Expr isEmpty = pool.op<SIToFPOp>(
          pool.op<IndexCastOp>(
              pool.position(index, 1 - min(mix.extents.back(), 1)),
              IntegerType::get(type.getContext(), 32)),
          type);
      total = pool.op<AddFOp>({total, isEmpty});
    }
    Expr mean = pool.op<MulFOp>(
        {running, pool.op<DivFOp>({pool.number(type, 1), total})});
    if (!isZero(sum.init))
      mean = pool.op<AddFOp>(
          {mean, std::exchange(sum.init, pool.number(type, 0))});
    mix.stores[0].value = pool.replace(mix.stores[0].value, running, mean);
    if (const Stage *scores = producers.lookup(softmax.scores->id))
      mix.lastKey = lastVisibleKey(graph, *scores,
                                   pool.atLoops(softmax.scores, at)->indices,
                                   mix.parallelLoops);
    contraction.factors[side] = pool.atLoops(softmax.power, at);
    sum.update =
        pool.op<AddFOp>({running, pool.op<MulFOp>(contraction.factors)});

    softmax.total->stores[0].value = matchReduction(*softmax.total)->running;
    // A block whose scores are all minus infinity must not subtract that.
    softmax.peak->accumulators[0].init = pool.constant(FloatAttr::get(
        type,
        APFloat::getLargest(cast<FloatType>(type).getFloatSemantics(), true)));
    auto assign = [](Stage &stage, Stage::Attention job, unsigned key) {
      stage.attention = job, stage.keyLoop = key;
    };
    assign(*softmax.peak, Stage::Peak, softmax.peak->parallelLoops);
    assign(*softmax.powers, Stage::Powers, softmax.key);
    assign(*softmax.total, Stage::Total, softmax.total->parallelLoops);
    assign(mix, Stage::Mix, mix.parallelLoops);
  }

  Graph &graph;
  ExprPool &pool;
  std::vector<SmallVector<unsigned, 2>> readers;
  DenseMap<TensorId, Stage *> producers;
};

} // namespace

void findAttention(Graph &graph) {
  Finder finder(graph);
  for (Stage &stage : graph.stages)
    if (std::optional<Contraction> contraction = matchContraction(stage);
        contraction && stage.extents.size() == stage.parallelLoops + 1 &&
        stage.extents.back() != 1 && !finder.tryFactor(stage, *contraction, 0))
      finder.tryFactor(stage, *contraction, 1);
  removeDeadStages(graph);
}

} // namespace tw
