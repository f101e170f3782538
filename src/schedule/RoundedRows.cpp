#include "schedule/RoundedRows.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "rewrite/Constants.h"

namespace tw {
namespace {

using namespace arith;

/// The fastest whose weights take at most a byte. One that has an unsigned side
/// gives it to the weights, which then must be small enough not to saturate.
std::optional<Product> productFor(const Target &target, int bits,
                                  int64_t group) {
  std::optional<Product> best;
  for (Product product : target.products)
    if (product->columnBits == 8 && group % (product->depth * 8 / bits) == 0 &&
        (bits == 4 ? product->depth == 4 : !product->saturates) &&
        (!best ||
         product->time / product->depth < (*best)->time / (*best)->depth))
      best = product;
  return best;
}

} // namespace

bool roundRows(Graph &graph, Stage &stage, RoundedFactors factors,
               const Target &target, std::vector<Stage> &before) {
  unsigned last = stage.extents.size() - 1;
  int64_t group = *stage.extents[last].constant();
  std::optional<Product> found = productFor(target, factors.bits, group);
  if (!found || !usesVariable(factors.rows, last) ||
      !usesVariable(factors.scale, last - 1) || last == stage.parallelLoops)
    return false;
  Product product = *found;
  ExprPool &pool = graph.pool;
  Type f32 = factors.rows->type;
  auto integer = [&](int bits) {
    return IntegerType::get(f32.getContext(), bits);
  };
  Type i32 = integer(32);
  auto number = [&](double value) { return pool.number(f32, value); };

  Expr real = pool.leaf(ExprNode::Accumulator, f32, 0),
       whole = pool.leaf(ExprNode::Accumulator, i32, 0);
  double highest = llvm::maxIntN(product->rowBits());
  Expr step = reduceApart(
      graph, stage, last,
      {{number(0),
        pool.op<MaximumFOp>({real, pool.op<math::AbsFOp>(factors.rows)})}},
      pool.op<DivFOp>({real, number(highest)}), "steps", before);
  // A group of zeros has no quotients, and a NaN stays in the step.
  Expr level =
      pool.op<math::RoundEvenOp>(pool.op<DivFOp>({factors.rows, step}));
  level = pool.op<MinNumFOp>(
      {pool.op<MaxNumFOp>({level, number(-highest)}), number(highest)});
  level = pool.op<TruncIOp>(pool.op<FPToSIOp>(level, i32),
                            integer(product->rowBits()));
  level =
      materialize(graph, stage, level, loopsUsed(stage, level), "rows", before);

  // Weights are raised to be unsigned, and each word takes its share of that
  // back.
  int64_t depth = product->depth, fields = 8 / factors.bits;
  int64_t raise =
      fields > 1 || !product->rowsAreSigned ? 1 << (factors.bits - 1) : 0;
  Expr excess =
      !raise ? nullptr
             : reduceApart(
                   graph, stage, last,
                   {{pool.number(i32, 0),
                     pool.op<AddIOp>({whole, pool.op<ExtSIOp>(level, i32)})}},
                   pool.op<MulFOp>({pool.op<SIToFPOp>(whole, f32),
                                    number(double(-raise * depth) / group)}),
                   "sum", before);

  stage.extents[last] = group / depth / fields;
  if (fields > 1)
    stage.extents.push_back(fields);
  Index field = fields > 1 ? stage.loop(last + 1) : 0;
  auto at = [&](Expr expr, const Index &element) {
    SmallVector<Index, 4> loops = stage.loops();
    loops[last] = loops[last] * fields * depth + element;
    return pool.atLoops(expr, loops);
  };
  Type wordType = integer(8 * depth);
  Expr word = pool.number(wordType, 0);
  for (int element = 0; element < fields * depth; ++element) {
    Expr raised = pool.op<AddIOp>(
        {at(factors.levels, element),
         pool.constant(IntegerAttr::get(integer(8), APInt(8, raise)))});
    int shift = element % depth * 8 + element / depth * 4;
    word = pool.op<OrIOp>(
        {word, pool.op<ShLIOp>({pool.op<ExtUIOp>(raised, wordType),
                                pool.number(wordType, shift)})});
  }
  word =
      materialize(graph, stage, word, loopsUsed(stage, word), "words", before);
  if (fields > 1) {
    Expr shift = pool.op<IndexCastOp>(
        pool.position(IndexType::get(f32.getContext()), field * 4), i32);
    word = pool.op<AndIOp>(
        {pool.op<ShRUIOp>({word, shift}), pool.number(i32, 0x0f0f0f0f)});
  }
  ExprNode rows = *at(level, field * depth);
  rows.type = i32;
  ExprNode dot{.kind = ExprNode::Dot,
               .type = i32,
               .id = product.row,
               .operands = {pool.intern(std::move(rows)), word}};
  if (!product->rowsAreSigned)
    std::swap(dot.operands[0], dot.operands[1]);
  Expr term = pool.op<SIToFPOp>(pool.intern(std::move(dot)), f32);
  if (excess)
    term = pool.op<AddFOp>({term, excess});
  stage.accumulators[0].update = pool.op<AddFOp>(
      {real, pool.op<MulFOp>({term, pool.op<MulFOp>({step, factors.scale})})});
  return true;
}

} // namespace tw
