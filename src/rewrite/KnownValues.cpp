#include "rewrite/KnownValues.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

double applyOp(Expr node, double a, double b) {
  using namespace arith;
  return node->is<AddFOp>()                                ? a + b
         : node->is<SubFOp>()                              ? a - b
         : node->is<MulFOp>()                              ? a * b
         : node->is<DivFOp>()                              ? a / b
         : node->is<NegFOp>()                              ? -a
         : node->is<math::SqrtOp>()                        ? std::sqrt(a)
         : node->is<math::RsqrtOp>()                       ? 1 / std::sqrt(a)
         : node->is<math::PowFOp>()                        ? std::pow(a, b)
         : node->is<math::ExpOp>()                         ? std::exp(a)
         : node->is<ExtFOp, TruncFOp, ExtSIOp, SIToFPOp>() ? a
                                                           : NAN;
}

class KnownEvaluator {
public:
  KnownEvaluator(const Graph &graph, ArrayRef<Stage> earlier)
      : graph(graph), earlier(earlier) {}

  double evaluate(Expr node, ArrayRef<int64_t> loops) {
    // Shared operands are followed each time, which could take for ever.
    if (--stepsLeft < 0)
      return NAN;
    if (auto real = dyn_cast_if_present<FloatAttr>(node->value))
      return real.getValueAsDouble();
    if (node->kind == ExprNode::Load && !node->isGuarded())
      return load(node, loops);
    if (node->kind != ExprNode::Op || node->type.isF16())
      return NAN;
    double a = evaluate(node->operands.front(), loops);
    double result = applyOp(
        node, a,
        node->operands.size() > 1 ? evaluate(node->operands[1], loops) : 0);
    return node->type.isF64() ? result : float(result);
  }

private:
  double load(Expr node, ArrayRef<int64_t> loops) {
    auto at = [&](const Index &index) {
      return index.evaluate([&](int id) { return loops[id]; });
    };
    const Tensor &tensor = graph.tensors[node->id];
    if (tensor.role == Tensor::Constant) {
      auto [entry, isNew] = constants.try_emplace(node);
      if (isNew)
        entry->second = {elementsOf(tensor),
                         tensor.layout.address(node->indices)};
      return tensor.element.isInteger(1)
                 ? NAN
                 : entry->second.first.real(at(entry->second.second));
    }
    const Stage *&producer = producers[node->id];
    for (size_t next = earlier.size(); !producer && next-- > 0;)
      if (earlier[next].result == node->id)
        producer = &earlier[next];
    if (!producer || producer->reduces() || producer->storesWindow())
      return NAN;
    return evaluate(producer->stores[0].value,
                    llvm::map_to_vector(node->indices, at));
  }

  const Graph &graph;
  ArrayRef<Stage> earlier;
  DenseMap<Expr, std::pair<Array, Index>> constants;
  DenseMap<TensorId, const Stage *> producers;
  int64_t stepsLeft = 1 << 22;
};

} // namespace

Array elementsOf(const Tensor &constant) {
  std::string element;
  llvm::raw_string_ostream(element) << constant.element;
  return Array::borrow(Element::named(element),
                       *constant.layout.size.constant(),
                       const_cast<char *>(constant.data.data()));
}

double largestMagnitude(const Graph &graph, ArrayRef<Stage> earlier,
                        const Stage &stage, Expr expr) {
  SmallVector<unsigned> used = loopsUsed(stage, expr);
  if (llvm::any_of(used, [&](unsigned loop) {
        return stage.extents[loop].constant().value_or(0) == 0;
      }))
    return NAN;
  KnownEvaluator evaluator(graph, earlier);
  SmallVector<int64_t> point(stage.extents.size());
  auto advance = [&](unsigned loop) {
    return (point[loop] = (point[loop] + 1) % *stage.extents[loop].constant());
  };
  double largest = 0;
  do {
    double value = evaluator.evaluate(expr, point);
    if (std::isnan(value))
      return NAN;
    largest = std::max(largest, std::abs(value));
  } while (llvm::any_of(used, advance));
  return largest;
}

} // namespace tw
