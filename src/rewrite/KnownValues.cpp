#include "rewrite/KnownValues.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

using namespace arith;
using Run = std::vector<double>;

/// `a` becomes the result.
bool applyOp(Expr node, Run &a, const Run &b) {
  auto each = [&](auto function) {
    std::transform(a.begin(), a.end(), b.begin(), a.begin(), function);
    return true;
  };
  auto isSmall = [](double x) { return std::abs(x) < 0x1p31; };
  if (node->is<ExtUIOp, UIToFPOp>()) {
    double wrap =
        std::ldexp(1, node->operands[0]->type.getIntOrFloatBitWidth());
    return each([&](double x, double) { return x < 0 ? x + wrap : x; });
  }
  if (node->is<AddIOp, SubIOp>())
    return node->type.isInteger(32) &&
           (node->is<AddIOp>() ? each(std::plus()) : each(std::minus())) &&
           llvm::all_of(a, isSmall);
  return node->is<AddFOp>()   ? each(std::plus())
         : node->is<SubFOp>() ? each(std::minus())
         : node->is<MulFOp>() ? each(std::multiplies())
         : node->is<DivFOp>() ? each(std::divides())
         : node->is<NegFOp>() ? each([](double x, double) { return -x; })
         : node->is<math::SqrtOp>()
             ? each([](double x, double) { return std::sqrt(x); })
         : node->is<math::RsqrtOp>()
             ? each([](double x, double) { return 1 / std::sqrt(x); })
         : node->is<math::PowFOp>()
             ? each([](double x, double y) { return std::pow(x, y); })
         : node->is<math::ExpOp>()
             ? each([](double x, double) { return std::exp(x); })
             : node->is<ExtFOp, TruncFOp, ExtSIOp, SIToFPOp>();
}

/// `expr` with the stages that it reads put in, until only constants are left.
Expr overConstants(const KnownValues &known, Expr expr, int depth = 0) {
  constexpr int deepest = 8;
  Graph &graph = known.graph;
  return graph.pool.rewrite(expr, [&](Expr, ExprNode &node) -> Expr {
    if (node.kind != ExprNode::Load || node.isGuarded() || depth == deepest ||
        graph.tensors[node.id].role != Tensor::Folded)
      return nullptr;
    for (const Stage &producer : llvm::reverse(known.earlier))
      if (producer.result == node.id && !producer.reduces() &&
          !producer.storesWindow())
        return overConstants(
            known, graph.pool.atLoops(producer.stores[0].value, node.indices),
            depth + 1);
    return nullptr;
  })[0];
}

/// One node, and its values along the current run.
struct Step {
  Expr node;
  Run values;
  SmallVector<const Step *, 2> operands;
  std::optional<Array> data;
  Index address;
  std::optional<int64_t> stride;

  bool evaluate(MutableArrayRef<int64_t> loops, unsigned along) {
    if (node->kind == ExprNode::Op) {
      values = operands.front()->values;
      if (!applyOp(node, values, operands.back()->values))
        return false;
      if (node->type.isF32())
        for (double &value : values)
          value = float(value);
    } else if (data) {
      auto at = [&](int64_t trip) {
        loops[along] = trip;
        return address.evaluate([&](int id) { return loops[id]; });
      };
      int64_t first = at(0);
      if (stride == 0)
        llvm::fill(values, data->real(first));
      else
        for (auto [trip, value] : llvm::enumerate(values))
          value = data->real(stride ? first + *stride * trip : at(trip));
    }
    return true;
  }
};

Bounds rangeOfType(Type type) {
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return bits > 32 ? Bounds()
                   : Bounds{llvm::minIntN(bits), llvm::maxIntN(bits)};
}

/// The loop along which `expr` has the longest runs.
unsigned longestLoop(const Stage &stage, ArrayRef<unsigned> loops) {
  return *llvm::max_element(llvm::reverse(loops), [&](unsigned a, unsigned b) {
    return stage.extents[a].bounds().high < stage.extents[b].bounds().high;
  });
}

/// The least and the greatest value.
std::optional<std::pair<double, double>> extremesOf(const KnownValues &known,
                                                    Expr expr) {
  SmallVector<unsigned> used = loopsUsed(known.stage, expr);
  double least = INFINITY, most = -INFINITY;
  auto visit = [&](ArrayRef<int64_t>, ArrayRef<double> values) {
    for (double value : values)
      least = std::min(least, value), most = std::max(most, value);
    return llvm::none_of(values, [](double x) { return std::isnan(x); });
  };
  if (!known.forEachRun(expr, used.empty() ? 0 : longestLoop(known.stage, used),
                        visit))
    return std::nullopt;
  return std::pair(least, most);
}

} // namespace

Array elementsOf(const Tensor &constant) {
  std::string element;
  llvm::raw_string_ostream(element) << constant.element;
  return Array::borrow(Element::named(element),
                       *constant.layout.size.constant(),
                       const_cast<char *>(constant.data.data()));
}

bool KnownValues::forEachRun(Expr expr, unsigned along, Visitor visit) const {
  if (!graph.readsOnlyKnown(expr))
    return false;
  SmallVector<unsigned> used = loopsUsed(stage, expr);
  if (llvm::any_of(used, [&](unsigned loop) {
        return stage.extents[loop].constant().value_or(0) == 0;
      }))
    return false;
  int64_t length =
      llvm::is_contained(used, along) ? *stage.extents[along].constant() : 1;
  llvm::erase(used, along);

  SmallVector<Expr> nodes = nodesOf(overConstants(*this, expr));
  std::vector<Step> steps(nodes.size());
  for (auto [node, step] : llvm::zip_equal(nodes, steps)) {
    step.node = node;
    step.values.resize(length);
    for (Expr operand : node->operands)
      step.operands.push_back(
          &steps[llvm::find(nodes, operand) - nodes.begin()]);
    if (node->type.isInteger(1) || (node->op && storageBytes(node->type) == 2 &&
                                    isa<FloatType>(node->type)))
      return false;
    if (auto real = dyn_cast_if_present<FloatAttr>(node->value)) {
      llvm::fill(step.values, real.getValueAsDouble());
    } else if (node->value) {
      llvm::fill(step.values, cast<IntegerAttr>(node->value).getInt());
    } else if (node->kind == ExprNode::Load && !node->isGuarded() &&
               graph.tensors[node->id].role == Tensor::Constant) {
      step.data = elementsOf(graph.tensors[node->id]);
      step.address = graph.tensors[node->id].layout.address(node->indices);
      if (std::optional<Index> stride = step.address.coefficientOf(along))
        step.stride = stride->constant();
    } else if (node->kind != ExprNode::Op) {
      return false;
    }
  }

  SmallVector<int64_t> point(std::max<size_t>(stage.extents.size(), 1));
  auto advance = [&](unsigned loop) {
    return (point[loop] = (point[loop] + 1) % *stage.extents[loop].constant());
  };
  do {
    for (Step &step : steps)
      if (!step.evaluate(point, along))
        return false;
    if (!visit(point, steps.back().values))
      return false;
  } while (llvm::any_of(llvm::reverse(used), advance));
  return true;
}

double KnownValues::largestMagnitude(Expr expr) const {
  auto extremes = extremesOf(*this, expr);
  return extremes ? std::max(-extremes->first, extremes->second) : NAN;
}

Bounds KnownValues::rangeOf(Expr expr) const {
  constexpr double fewElements = 1 << 13;
  Bounds whole = rangeOfType(expr->type);
  double elements = 1;
  for (unsigned loop : loopsUsed(stage, expr))
    elements *= stage.extents[loop].bounds().high;
  if (elements <= fewElements && whole != Bounds())
    if (auto extremes = extremesOf(*this, expr))
      return {int64_t(extremes->first), int64_t(extremes->second)};
  if (whole == Bounds() || !expr->is<ExtSIOp, ExtUIOp, AddIOp, SubIOp>())
    return whole;
  Bounds a = rangeOf(expr->operands[0]);
  if (expr->is<ExtSIOp, ExtUIOp>())
    return a.low >= 0 || expr->is<ExtSIOp>()
               ? a
               : Bounds{0, 2 * rangeOfType(expr->operands[0]->type).high + 1};
  Bounds b = rangeOf(expr->operands[1]);
  Bounds result = expr->is<AddIOp>() ? Bounds{a.low + b.low, a.high + b.high}
                                     : Bounds{a.low - b.high, a.high - b.low};
  return result.low >= whole.low && result.high <= whole.high ? result : whole;
}

double KnownValues::largestSumOfMagnitudes(Expr expr) const {
  SmallVector<unsigned> used = loopsUsed(stage, expr);
  auto reduced = llvm::to_vector(
      llvm::seq<unsigned>(stage.parallelLoops, stage.extents.size()));
  if (!llvm::includes(used, reduced))
    return INFINITY;
  SmallVector<int64_t> output;
  double sum = 0, largest = 0;
  auto visit = [&](ArrayRef<int64_t> loops, ArrayRef<double> values) {
    if (loops = loops.take_front(stage.parallelLoops);
        loops != ArrayRef(output))
      output.assign(loops), sum = 0;
    for (double value : values)
      sum += std::abs(value);
    largest = std::max(largest, sum);
    return true;
  };
  return forEachRun(expr, longestLoop(stage, reduced), visit) ? largest
                                                              : INFINITY;
}

} // namespace tw
