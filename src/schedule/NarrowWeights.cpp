#include "schedule/NarrowWeights.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "rewrite/Constants.h"
#include "rewrite/KnownValues.h"
#include "rewrite/Reshapes.h"
#include "rewrite/Simplify.h"
#include "schedule/Contiguity.h"
#include <bit>

namespace tw {
namespace {

using namespace arith;

constexpr int fieldsPerWord = 8;

/// Works on the constant factor of one product, along its innermost sum.
class Narrower {
public:
  Narrower(Graph &graph, Stage &stage, std::vector<Stage> &before, int side)
      : graph(graph), pool(graph.pool), stage(stage), before(before),
        side(side), context(weights()->type.getContext()), f32(weights()->type),
        i32(IntegerType::get(context, 32)) {}

  Expr weights() const { return matchContraction(stage)->factors[side]; }
  int64_t depth() const { return *stage.extents.back().constant(); }

  void keepExact(const Target &target) {
    if (weights()->kind != ExprNode::Load)
      return;
    bool fitsBrain = true, fitsHalf = target.widensHalves;
    auto visit = [&](ArrayRef<int64_t>, ArrayRef<double> values) {
      for (double value : values) {
        auto bits = std::bit_cast<uint32_t>(float(value));
        fitsBrain &= uint16_t(bits) == 0 && !std::isnan(value);
        fitsHalf = fitsHalf && (bits & 0x1fff) == 0 &&
                   std::abs(value) < 0x1p16 &&
                   value * 0x1p24 == double(int64_t(value * 0x1p24));
      }
      return fitsBrain || fitsHalf;
    };
    unsigned along = *llvm::min_element(
        loopsUsed(stage, weights()), [&](unsigned a, unsigned b) {
          return typicalStride(graph, weights(), a) <
                 typicalStride(graph, weights(), b);
        });
    if (KnownValues{graph, before, stage}.forEachRun(weights(), along, visit))
      replace(weights(),
              pool.convertFloat(
                  fitsHalf
                      ? pool.convertFloat(weights(), Float16Type::get(context))
                      : upperHalf(weights(), 0),
                  f32));
  }

  /// Each group's largest weight becomes the lowest integer, as that has no
  /// opposite.
  void round(int bits) {
    constexpr int64_t usualGroup = 32;
    auto suits = [&](int64_t size) {
      return depth() % size == 0 && (bits == 8 || size % fieldsPerWord == 0);
    };
    int64_t group = usualGroup;
    while (group < depth() && !suits(group))
      ++group;
    if (group >= depth() && !suits(group = depth()))
      return round(8);
    if (group < depth())
      splitReduction(graph, stage, stage.extents.size() - 1, group);

    double lowest = llvm::minIntN(bits);
    Expr scale = scaleOfGroup(lowest),
         level =
             pool.op<math::RoundEvenOp>(pool.op<DivFOp>({weights(), scale}));
    // A group of zeros has no quotients, and a NaN stays in the scale.
    level = pool.op<MinNumFOp>(
        {pool.op<MaxNumFOp>({level, pool.number(f32, lowest)}),
         pool.number(f32, -1 - lowest)});
    level = stored(pool.op<FPToSIOp>(level, IntegerType::get(context, 8)),
                   "levels");
    replace(weights(), pool.op<MulFOp>({pool.op<SIToFPOp>(level, f32), scale}));
    if (bits == 4)
      packFields(
          [&] {
            return pool.op<ExtSIOp>(weights()->operands[0]->operands[0], i32);
          },
          [&](Expr real) {
            return pool.op<MulFOp>({real, weights()->operands[1]});
          });
    stage.algorithm = "contraction with weights rounded to int" + std::to_string(bits) + " in groups of " + std::to_string(group);
  }

  /// For weights that the program itself unpacks from 4 bits, less a zero point
  /// and times a scale.
  bool keepFields() {
    if (!weights()->is<MulFOp>() || depth() % fieldsPerWord ||
        usesVariable(weights()->operands[1], stage.extents.size() - 1))
      return false;
    auto real = [&] { return weights()->operands[0]; };
    if (!real()->is<SubFOp>() ||
        !real()->operands[0]->is<UIToFPOp, SIToFPOp>() ||
        !hasFourBits(real()->operands[0]->operands[0]))
      return false;
    constexpr int middle = 8;
    packFields(
        [&] {
          return pool.op<SubIOp>({pool.op<FPToSIOp>(real()->operands[0], i32),
                                  pool.number(i32, middle)});
        },
        [&](Expr level) {
          Expr zero = real()->operands[1];
          if (KnownValues{graph, before, stage}.largestMagnitude(
                  zero = pool.op<SubFOp>({zero, pool.number(f32, middle)})) !=
              0)
            level = pool.op<SubFOp>({level, stored(zero, "zeros")});
          return pool.op<MulFOp>(
              {level, stored(weights()->operands[1], "scales")});
        });
    return true;
  }

private:
  static bool hasFourBits(Expr expr) {
    auto mask = dyn_cast_if_present<IntegerAttr>(
        expr->is<AndIOp>() ? expr->operands[1]->value : nullptr);
    return (mask && mask.getValue().ule(15)) ||
           (expr->is<ExtUIOp, ExtSIOp, TruncIOp>() &&
            hasFourBits(expr->operands[0]));
  }

  void replace(Expr old, Expr replacement) {
    stage.accumulators[0].update =
        pool.replace(stage.accumulators[0].update, old, replacement);
  }

  Expr stored(Expr known, StringRef role) {
    return graph.isKnown(known)
               ? materialize(graph, stage, known, loopsUsed(stage, known), role,
                             before)
               : known;
  }

  /// As bf16, after `carry` is added to the bits.
  Expr upperHalf(Expr value, int carry) {
    Expr bits = pool.op<AddIOp>(
        {pool.op<BitcastOp>(value, i32), pool.number(i32, carry)});
    bits = pool.op<TruncIOp>(pool.op<ShRUIOp>({bits, pool.number(i32, 16)}),
                             IntegerType::get(context, 16));
    return pool.op<BitcastOp>(bits, BFloat16Type::get(context));
  }

  Expr scaleOfGroup(double lowest) {
    SmallVector<unsigned> kept = loopsUsed(stage, weights());
    kept.pop_back();
    Expr low = pool.leaf(ExprNode::Accumulator, f32, 0),
         high = pool.leaf(ExprNode::Accumulator, f32, 1);
    SmallVector<Index> shape, indices, at(stage.extents.size());
    for (unsigned loop : kept)
      shape.push_back(stage.extents[loop]), indices.push_back(stage.loop(loop));
    Stage scales =
        graph.makeHelper(stage, "scales", shape, [&](ArrayRef<Index>) {
          Expr largest = pool.op<MaximumFOp>({high, pool.op<NegFOp>(low)});
          largest = pool.op<math::CopySignOp>(
              {largest, pool.op<AddFOp>({low, high})});
          return upperHalf(pool.op<DivFOp>({largest, pool.number(f32, lowest)}),
                           UINT16_MAX / 2);
        });
    graph.tensors[scales.result].role = Tensor::Folded;
    scales.extents.push_back(depth());
    for (auto [position, loop] : llvm::enumerate(kept))
      at[loop] = scales.loop(position);
    at.back() = scales.loop(kept.size());
    Expr weight = pool.atLoops(weights(), at), zero = pool.number(f32, 0);
    scales.accumulators = {{zero, pool.op<MinimumFOp>({low, weight})},
                           {zero, pool.op<MaximumFOp>({high, weight})}};
    return pool.convertFloat(
        graph.load(before.emplace_back(std::move(scales)).result, indices),
        f32);
  }

  /// Stores the signed `field` eight to a word. `finish` makes the weight of
  /// its value. Both are asked once the loops have changed.
  void packFields(function_ref<Expr()> field, function_ref<Expr(Expr)> finish) {
    if (depth() > fieldsPerWord)
      splitReduction(graph, stage, stage.extents.size() - 1, fieldsPerWord);
    SmallVector<Index, 4> at = stage.loops();
    Expr word = pool.number(i32, 0);
    for (int number = 0; number < fieldsPerWord; ++number) {
      at.back() = number;
      Expr bits =
          pool.op<AndIOp>({pool.atLoops(field(), at), pool.number(i32, 15)});
      word = pool.op<OrIOp>(
          {word, pool.op<ShLIOp>({bits, pool.number(i32, 28 - 4 * number)})});
    }
    Expr shift = pool.op<IndexCastOp>(
        pool.position(IndexType::get(context), stage.loops().back() * 4), i32);
    Expr level =
        pool.op<ShRSIOp>({pool.op<ShLIOp>({stored(word, "fields"), shift}),
                          pool.number(i32, 28)});
    replace(weights(), finish(pool.op<SIToFPOp>(level, f32)));
  }

  Graph &graph;
  ExprPool &pool;
  Stage &stage;
  std::vector<Stage> &before;
  int side;
  MLIRContext *context;
  Type f32, i32;
};

} // namespace

void narrowWeights(Graph &graph, const Target &target, StringRef rounding) {
  // Smaller weights stay in the cache, and more rows hide the wait for them.
  constexpr double fewWeights = 1 << 14, manyRows = 32;
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    std::optional<Contraction> product = matchContraction(stage);
    if (!product || graph.tensors[stage.result].isKnown() ||
        slidingLoad(stage, stage.accumulators[0].update))
      return;
    int side = graph.isKnown(product->factors[1]);
    Expr weights = product->factors[side];
    auto extentsOf = [&](ArrayRef<unsigned> loops) {
      return llvm::map_to_vector(
          loops, [&](unsigned loop) { return stage.extents[loop]; });
    };
    SmallVector<Index> shape = extentsOf(loopsUsed(stage, weights));
    if (!weights->type.isF32() || !graph.isKnown(weights) || !isStatic(shape) ||
        product->ownLoops[side].empty() ||
        !usesVariable(weights, stage.extents.size() - 1) ||
        graph.typicalVolume(shape) < fewWeights)
      return;
    Narrower narrower(graph, stage, before, side);
    if (narrower.keepFields())
      return;
    int bits = rounding == "int4" ? 4 : 8;
    if (rounding != "exact" &&
        8 * storageBytes(narrowCore(graph, stage, weights)->type) > bits)
      narrower.round(bits);
    else if (graph.typicalVolume(extentsOf(product->ownLoops[1 - side]), Few) <=
             manyRows)
      narrower.keepExact(target);
  });
  removeDeadStages(graph);
}

} // namespace tw
