#include "rewrite/CausalMask.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "rewrite/KnownValues.h"

namespace tw {
namespace {

using namespace arith;

std::optional<Index> positionOf(Expr expr) {
  if (auto number = dyn_cast_if_present<IntegerAttr>(expr->value))
    return Index(number.getValue().getSExtValue());
  if (expr->kind == ExprNode::Position)
    return expr->indices[0];
  if (expr->is<IndexCastOp, ExtSIOp>() && storageBytes(expr->type) >= 4)
    return positionOf(expr->operands[0]);
  if (!expr->is<AddIOp, SubIOp>())
    return std::nullopt;
  std::optional<Index> a = positionOf(expr->operands[0]),
                       b = positionOf(expr->operands[1]);
  if (!a || !b)
    return std::nullopt;
  return expr->is<AddIOp>() ? *a + *b : *a - *b;
}

class MaskReader {
public:
  MaskReader(Graph &graph, unsigned key, bool allowsFinite)
      : graph(graph), key(key), allowsFinite(allowsFinite) {}

  /// The key after which `score` has no weight.
  std::optional<Index> lastWeighty(Expr score) const {
    if (score->is<AddFOp>())
      return either(lastWeighty(score->operands[0]),
                    lastWeighty(score->operands[1]));
    if (score->is<SelectOp>()) {
      std::optional<Index> last;
      for (bool arm : {true, false})
        if (isWeightless(score->operands[arm ? 1 : 2]))
          last = either(last, lastWhere(score->operands[0], !arm));
      return last;
    }
    return lastInTable(score,
                       [&](double value) { return isWeightless(value); });
  }

private:
  static std::optional<Index> either(std::optional<Index> a,
                                     std::optional<Index> b) {
    return a ? a : b;
  }

  bool isWeightless(double value) const {
    return value == -INFINITY || (allowsFinite && value <= -1e30);
  }
  bool isWeightless(Expr expr) const {
    auto number = dyn_cast_if_present<FloatAttr>(expr->value);
    return number && isWeightless(number.getValueAsDouble());
  }

  /// The key after which `condition` never equals `wanted`.
  std::optional<Index> lastWhere(Expr condition, bool wanted) const {
    ArrayRef<Expr> sides = condition->operands;
    if (wanted ? condition->is<AndIOp>() : condition->is<OrIOp>())
      return either(lastWhere(sides[0], wanted), lastWhere(sides[1], wanted));
    if (condition->is<XOrIOp>() && positionOf(sides[1]) == Index(-1))
      return lastWhere(sides[0], !wanted);
    if (!condition->is<CmpIOp>())
      return lastInTable(condition,
                         [&](double value) { return bool(value) != wanted; });
    std::optional<Index> a = positionOf(sides[0]), b = positionOf(sides[1]);
    auto predicate =
        condition->attributes.getAs<CmpIPredicateAttr>("predicate").getValue();
    using enum CmpIPredicate;
    if (!wanted)
      predicate = invertPredicate(predicate);
    if (!a || !b || predicate == eq || predicate == ne ||
        (predicate >= ult && !(provablyAtMost(0, *a) && provablyAtMost(0, *b))))
      return std::nullopt;
    // The condition is `room >= 0`.
    Index room =
        llvm::is_contained({sle, slt, ule, ult}, predicate) ? *b - *a : *a - *b;
    if (llvm::is_contained({slt, sgt, ult, ugt}, predicate))
      room = room - 1;
    if (room.coefficientOf(key) != Index(-1))
      return std::nullopt;
    return room.substitute(key, 0);
  }

  /// For a constant table whose entries above some diagonal all pass `test`.
  std::optional<Index> lastInTable(Expr load,
                                   function_ref<bool(double)> test) const {
    if (load->kind != ExprNode::Load || load->isGuarded() ||
        graph.tensors[load->id].role != Tensor::Constant)
      return std::nullopt;
    const Tensor &table = graph.tensors[load->id];
    ArrayRef<Index> at = load->indices;
    if (at.size() < 2 || at.back().asVariable() != int(key) ||
        at.end()[-2].uses(key))
      return std::nullopt;
    int64_t columns = *table.shape.back().constant(),
            rows = *table.shape.end()[-2].constant();
    Array entries = elementsOf(table);
    int64_t diagonal = -rows;
    for (int64_t line = 0;
         line < entries.size() / std::max<int64_t>(columns, 1); ++line) {
      int64_t row = line % rows, column = columns - 1;
      while (column >= 0 && test(entries.real(line * columns + column)))
        --column;
      // A row with nothing visible weighs all its keys alike.
      if (column < 0)
        return std::nullopt;
      diagonal = std::max(diagonal, column - row);
    }
    if (diagonal >= columns - 1)
      return std::nullopt;
    return at.end()[-2] + diagonal;
  }

  Graph &graph;
  unsigned key;
  bool allowsFinite;
};

} // namespace

std::optional<Index> lastVisibleKey(Graph &graph, const Stage &scores,
                                    ArrayRef<Index> indices, unsigned key) {
  if (scores.storesWindow())
    return std::nullopt;
  Expr score = graph.pool.atLoops(scores.stores[0].value, indices);
  std::optional<Index> last = MaskReader(graph, key, false).lastWeighty(score);
  // A huge finite number masks a key only beside one that it has spared, and a
  // second mask might spare none.
  if (!last && llvm::count_if(nodesOf(score), [&](Expr node) {
                 return node->is<SelectOp, AndIOp, OrIOp>() ||
                        (node->readsTensor() && !node->type.isInteger(1));
               }) == 1) {
    last = MaskReader(graph, key, true).lastWeighty(score);
    if (last && !provablyAtMost(0, *last))
      return std::nullopt;
  }
  return last && nestingOf(*last) == 0 ? last : std::nullopt;
}

} // namespace tw
