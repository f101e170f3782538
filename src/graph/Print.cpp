#include "graph/Print.h"
#include "graph/Scan.h"
#include "target/Products.h"
#include "llvm/ADT/StringExtras.h"

namespace tw {
namespace {

std::string listed(ArrayRef<Index> indices) {
  return "[" +
         llvm::join(llvm::map_range(indices, std::mem_fn(&Index::str)), ", ") +
         "]";
}

class Printer {
public:
  Printer(const Graph &graph, raw_ostream &out) : graph(graph), out(out) {}

  void run() {
    DenseSet<TensorId> seen;
    for (const Stage &stage : graph.stages)
      seen.insert(stage.result);
    for (const Stage &stage : graph.stages) {
      SmallVector<TensorId> used = stage.tensorsRead();
      if (graph.tensors[stage.result].role == Tensor::Part)
        used.push_back(graph.tensors[stage.result].whole);
      for (TensorId id : used)
        if (seen.insert(id).second)
          printTensor(id), out << '\n';
    }
    for (const Stage &stage : graph.stages)
      printStage(stage);
  }

private:
  void printTensor(TensorId id) {
    static const char *const roles[] = {
        "input", "output", "constant", "folded", "temporary", "joined", "part"};
    const Tensor &tensor = graph.tensors[id];
    out << 't' << id << " = " << roles[tensor.role] << ' ' << tensor.element
        << listed(tensor.shape);
    if (tensor.role == Tensor::Part)
      out << " of t" << tensor.whole << " at " << listed(tensor.corner);
    else if (tensor.layout != Layout::rowMajor(tensor.shape))
      printLayout(tensor.layout);
  }

  void printLayout(const Layout &layout) {
    out << " as (";
    llvm::interleaveComma(layout.axes, out, [&](const Axis &axis) {
      out << 'd' << axis.dimension;
      if (axis.step != 1)
        out << '/' << axis.step;
      if (axis.count)
        out << '%' << axis.count;
    });
    out << ") by " << listed(layout.strides);
  }

  void printStage(const Stage &stage) {
    printTensor(stage.result);
    out << " from " << stage.name << listed(stage.parallelExtents());
    if (std::optional<unsigned> loop = scanLoop(stage))
      out << " along i" << *loop;
    else if (stage.reduces())
      out << " over " << listed(stage.reductionExtents());
    if (stage.attention) {
      static const char *const jobs[] = {"", "peak", "powers", "total", "mix"};
      out << ", attention's " << jobs[stage.attention] << " along i"
          << stage.keyLoop;
    }
    if (stage.lastKey)
      out << " up to " << stage.lastKey->str();
    out << '\n';

    // An op that is used twice gets a line and a number.
    DenseMap<Expr, int> uses;
    SmallVector<Expr> nodes = nodesOf(stage.roots());
    for (Expr node : nodes)
      for (Expr operand : node->operands)
        ++uses[operand];
    numbers.clear();
    for (Expr node : nodes)
      if (!node->operands.empty() && uses[node] > 1) {
        out << "  %" << numbers.size() << " = ";
        printExpr(node), out << '\n';
        numbers.try_emplace(node, numbers.size());
      }
    for (auto [number, sum] : llvm::enumerate(stage.accumulators)) {
      out << "  a" << number << " = ";
      printExpr(sum.init), out << ", then ";
      printExpr(sum.update), out << '\n';
    }
    for (const Store &store : stage.stores) {
      out << "  " << listed(store.indices) << " = ";
      printExpr(store.value), out << '\n';
    }
  }

  void printConstant(TypedAttr value) {
    SmallString<16> digits;
    if (auto real = dyn_cast<FloatAttr>(value))
      real.getValue().toString(digits);
    else
      cast<IntegerAttr>(value).getValue().toString(
          digits, 10, /*Signed=*/!value.getType().isInteger(1));
    out << digits;
  }

  void printExpr(Expr node) {
    static const char *const hints[] = {"", ".loose", ".nonpositive",
                                        ".eitherzero"};
    if (auto number = numbers.find(node); number != numbers.end()) {
      out << '%' << number->second;
      return;
    }
    switch (node->kind) {
    case ExprNode::Constant:
      return printConstant(node->value);
    case ExprNode::Parameter:
    case ExprNode::Accumulator:
      out << (node->kind == ExprNode::Parameter ? 'p' : 'a') << node->id;
      return;
    case ExprNode::Position:
      out << node->indices[0].str();
      return;
    case ExprNode::Load:
      out << 't' << node->id << listed(node->indices);
      if (!node->isGuarded())
        return;
      out << " else ";
      break;
    case ExprNode::Gather:
      out << "gather.t" << node->id;
      break;
    case ExprNode::Dot:
      out << productInstructions()[node->id].name;
      break;
    case ExprNode::Checked:
      out << "checked";
      break;
    case ExprNode::Op:
      out << node->op->stripDialect() << hints[node->hint];
      if (node->attributes)
        out << node->attributes;
      if (node->type != node->operands.back()->type)
        out << '.' << node->type;
      break;
    }
    out << '(';
    llvm::interleaveComma(node->operands, out,
                          [&](Expr operand) { printExpr(operand); });
    out << ')';
  }

  const Graph &graph;
  raw_ostream &out;
  DenseMap<Expr, size_t> numbers;
};

} // namespace

std::string print(const Graph &graph) {
  std::string text;
  llvm::raw_string_ostream out(text);
  Printer(graph, out).run();
  return text;
}

} // namespace tw
