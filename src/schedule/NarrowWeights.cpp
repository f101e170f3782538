#include "schedule/NarrowWeights.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "rewrite/Constants.h"
#include "rewrite/KnownValues.h"
#include "rewrite/Reshapes.h"
#include "rewrite/Simplify.h"
#include "schedule/Contiguity.h"
#include "schedule/RoundedRows.h"
#include <bit>

namespace tw {
namespace {

using namespace arith;

constexpr int fieldsPerWord = 8;

/// The narrow types that lose no bit of the floats seen so far.
struct ExactTypes {
  bool brain = true, half;

  /// Whether either is left.
  bool admit(ArrayRef<float> values) {
    constexpr size_t run = 4096;
    for (; !values.empty() && (brain || half);
         values = values.drop_front(std::min(run, values.size()))) {
      uint32_t bits = 0, isNaN = 0, isOffGrid = 0;
      const float *first = values.data();
      size_t count = std::min(run, values.size());
#pragma clang loop vectorize(enable)
      for (size_t at = 0; at < count; ++at) {
        float size = std::abs(first[at]);
        bits |= std::bit_cast<uint32_t>(size);
        isNaN |= std::isnan(size);
        // The sum rounds to f16's smallest step.
        isOffGrid |= uint32_t(size >= 0x1p16f) | (size + 0.5f - 0.5f != size);
      }
      brain &= uint16_t(bits) == 0 && !isNaN;
      half &= (bits & 0x1fff) == 0 && !isOffGrid;
    }
    return brain || half;
  }
};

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
    ExactTypes fits{.half = target.widensHalves};
    if (admitWeights(fits))
      replace(weights(),
              pool.convertFloat(
                  fits.half
                      ? pool.convertFloat(weights(), Float16Type::get(context))
                      : upperHalf(weights(), 0),
                  f32));
  }

  /// Each group's largest weight becomes the lowest integer, as that has no
  /// opposite.
  void round(int bits, const Target &target) {
    constexpr int64_t usualGroup = 32, largestGroup = 128;
    int64_t group = depth();
    for (int64_t size = fieldsPerWord; size <= largestGroup && size < depth();
         size += bits == 4 ? fieldsPerWord : 1)
      if (depth() % size == 0 && (group == depth() || group < usualGroup))
        group = size;
    if (group < depth())
      splitReduction(graph, stage, stage.extents.size() - 1, group);
    else
      bits = 8;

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
    stage.algorithm = "contraction with weights rounded to int" +
                      std::to_string(bits) + " in groups of " +
                      std::to_string(group);
    if (roundRows(
            graph, stage,
            {matchContraction(stage)->factors[1 - side], level, scale, bits},
            target, before))
      return;
    replace(weights(), pool.op<MulFOp>({pool.op<SIToFPOp>(level, f32), scale}));
    if (bits == 4)
      packFields(/*isSigned=*/true);
  }

  /// For weights in groups that the program itself unpacks from 4 bits.
  bool keepFields() {
    Expr core = narrowCore(graph, stage, weights());
    if (!groupScaleOf(stage) || depth() % fieldsPerWord ||
        core->kind != ExprNode::Load || !core->type.isInteger(8))
      return false;
    for (bool isSigned : {false, true})
      if (hasFourBits(core, isSigned))
        return packFields(isSigned), true;
    return false;
  }

private:
  bool admitWeights(ExactTypes &fits) const {
    SmallVector<unsigned> loops = loopsUsed(stage, weights());
    size_t count = 1;
    for (unsigned loop : loops)
      count *= *stage.extents[loop].constant();
    // A constant that is read whole is scanned as it lies, which is far faster.
    if (ArrayRef<char> data = graph.tensors[weights()->id].data;
        data.size() == count * sizeof(float) && !weights()->isGuarded() &&
        uintptr_t(data.data()) % alignof(float) == 0)
      return fits.admit({reinterpret_cast<const float *>(data.data()), count});
    unsigned along = *llvm::min_element(loops, [&](unsigned a, unsigned b) {
      return typicalStride(graph, weights(), a) <
             typicalStride(graph, weights(), b);
    });
    return KnownValues{graph, before, stage}.forEachRun(
        weights(), along, [&](ArrayRef<int64_t>, ArrayRef<double> values) {
          return fits.admit(std::vector<float>(values.begin(), values.end()));
        });
  }

  bool hasFourBits(Expr load, bool isSigned) const {
    for (const Stage &producer : before)
      if (Expr value = producer.stores[0].value;
          producer.result == load->id && value->is<ShRUIOp, ShRSIOp>())
        return value->is<ShRSIOp>() == isSigned &&
               value->operands[1] == pool.number(load->type, 4);
    return KnownValues{graph, before, stage}.forEachRun(
        load, stage.extents.size() - 1,
        [&](ArrayRef<int64_t>, ArrayRef<double> values) {
          return llvm::all_of(values, [&](double value) {
            return isSigned ? llvm::isInt<4>(int64_t(value))
                            : llvm::isUInt<4>(int64_t(value));
          });
        });
  }

  void replace(Expr old, Expr replacement) {
    stage.accumulators[0].update =
        pool.replace(stage.accumulators[0].update, old, replacement);
  }

  Expr stored(Expr known, StringRef role) {
    return materialize(graph, stage, known, loopsUsed(stage, known), role,
                       before);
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
    Expr low = pool.leaf(ExprNode::Accumulator, f32, 0),
         high = pool.leaf(ExprNode::Accumulator, f32, 1),
         zero = pool.number(f32, 0);
    Expr largest = pool.op<MaximumFOp>({high, pool.op<NegFOp>(low)});
    largest =
        pool.op<math::CopySignOp>({largest, pool.op<AddFOp>({low, high})});
    Accumulator extremes[] = {{zero, pool.op<MinimumFOp>({low, weights()})},
                              {zero, pool.op<MaximumFOp>({high, weights()})}};
    Expr scale = upperHalf(pool.op<DivFOp>({largest, pool.number(f32, lowest)}),
                           UINT16_MAX / 2);
    return pool.convertFloat(reduceApart(graph, stage, stage.extents.size() - 1,
                                         extremes, scale, "scales", before),
                             f32);
  }

  /// Stores the weights' bytes, which hold 4 bits each, eight to a word.
  void packFields(bool isSigned) {
    Expr core = narrowCore(graph, stage, weights());
    if (depth() > fieldsPerWord) {
      splitReduction(graph, stage, stage.extents.size() - 1, fieldsPerWord);
      core = *llvm::find_if(stage.reads(),
                            [&](Expr read) { return read->id == core->id; });
    }
    SmallVector<Index, 4> at = stage.loops();
    Expr word = pool.number(i32, 0), top = pool.number(i32, 28);
    for (int number = 0; number < fieldsPerWord; ++number) {
      at.back() = number;
      Expr bits =
          pool.op<ShLIOp>({pool.op<ExtUIOp>(pool.atLoops(core, at), i32), top});
      word = pool.op<OrIOp>(
          {word, pool.op<ShRUIOp>({bits, pool.number(i32, 4 * number)})});
    }
    Expr shift = pool.op<IndexCastOp>(
        pool.position(IndexType::get(context), stage.loops().back() * 4), i32);
    Expr raised[] = {pool.op<ShLIOp>({stored(word, "fields"), shift}), top};
    Expr level = isSigned ? pool.op<ShRSIOp>(raised) : pool.op<ShRUIOp>(raised);
    // LLVM would narrow the field and widen it again.
    replace(isSigned ? pool.op<SIToFPOp>(core, f32)
                     : pool.op<UIToFPOp>(core, f32),
            pool.op<SIToFPOp>(level, f32));
    replace(core, pool.op<TruncIOp>(level, core->type));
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

void narrowWeights(Graph &graph, const Target &target, StringRef rounding,
                   bool isShared) {
  // Smaller weights stay in the cache, and more rows hide the wait for them.
  constexpr double fewWeights = 1 << 14, manyRows = 32;
  auto readers = graph.readers();
  DenseSet<TensorId> inexact;
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    if (llvm::any_of(stage.tensorsRead(),
                     [&](TensorId id) { return inexact.contains(id); }))
      inexact.insert(stage.result);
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
    // No later sum evens out the errors of a network's last layer.
    bool isLast = inexact.contains(stage.result) &&
                  graph.tensors[stage.result].role == Tensor::Output &&
                  readers[stage.result].empty();
    int bits = rounding == "int4" && !isLast ? 4 : 8;
    if (rounding != "exact")
      inexact.insert(stage.result);
    if (rounding != "exact" &&
        8 * storageBytes(narrowCore(graph, stage, weights)->type) > bits)
      narrower.round(bits, target);
    else if (isShared ||
             graph.typicalVolume(extentsOf(product->ownLoops[1 - side]), Few) <=
                 manyRows)
      narrower.keepExact(target);
  });
  removeDeadStages(graph);
}

} // namespace tw
