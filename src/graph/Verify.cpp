#include "graph/Verify.h"
#include "graph/Scan.h"

namespace tw {
namespace {

/// Each check gives what is wrong, or nothing.
class Verifier {
public:
  explicit Verifier(const Graph &graph)
      : graph(graph), written(graph.tensors.size()) {}

  StringRef check(const Stage &stage) {
    if (stage.result >= graph.tensors.size() || stage.stores.empty() ||
        stage.parallelLoops > stage.extents.size())
      return "is incomplete";
    if (!stage.reduces() && stage.extents.size() > stage.parallelLoops)
      return "has loops to reduce, and no accumulators";
    if (!usesOnly(stage.extents, 0))
      return "has an extent that depends on a loop";
    for (const Accumulator &sum : stage.accumulators) {
      if (sum.init->type != sum.update->type ||
          contains(sum.init, ExprNode::Accumulator))
        return "starts an accumulator wrongly";
      if (StringRef fault = check(stage, sum.init, stage.parallelLoops);
          !fault.empty() ||
          !(fault = check(stage, sum.update, stage.extents.size())).empty())
        return fault;
    }
    const Tensor &result = graph.tensors[stage.result];
    for (const Store &store : stage.stores) {
      if (store.indices.size() != result.shape.size() ||
          store.value->type != result.element ||
          !usesOnly(store.indices, stage.parallelLoops))
        return "has a store that does not fit its result";
      if (StringRef fault = check(stage, store.value, stage.parallelLoops);
          !fault.empty())
        return fault;
    }
    return checkResult(stage, result);
  }

private:
  bool usesOnly(ArrayRef<Index> indices, int loops) const {
    bool valid = true;
    for (const Index &index : indices)
      index.forEachVariable([&](int id) {
        valid &= id < loops && -id <= int(graph.symbols.size());
      });
    return valid;
  }

  StringRef check(const Stage &stage, Expr root, int loops) const {
    for (Expr node : nodesOf(root)) {
      if (!usesOnly(node->indices, loops))
        return "uses a loop or a symbol that it does not have there";
      if (node->kind == ExprNode::Accumulator &&
          (node->id >= stage.accumulators.size() ||
           node->type != stage.accumulators[node->id].init->type ||
           node->indices.size() != size_t(isScan(stage))))
        return "uses an accumulator that it does not have";
      if (!node->readsTensor())
        continue;
      if (node->id >= graph.tensors.size())
        return "reads a tensor that does not exist";
      const Tensor &tensor = graph.tensors[node->id];
      if (!written[node->id] && tensor.role != Tensor::Input &&
          tensor.role != Tensor::Constant)
        return "reads a tensor that no earlier stage writes";
      size_t rank = node->kind == ExprNode::Load ? node->indices.size()
                                                 : node->operands.size();
      bool isWord = node->type.isInteger(32) && tensor.element.isInteger() &&
                    tensor.elementBytes() < 4;
      if (rank != tensor.shape.size() ||
          (node->type != tensor.element && !isWord))
        return "reads a tensor with the wrong rank or type";
    }
    return "";
  }

  StringRef checkResult(const Stage &stage, const Tensor &result) {
    if (written[stage.result] || result.role == Tensor::Input ||
        result.role == Tensor::Constant || result.role == Tensor::Joined)
      return "writes a tensor that already has a value";
    if (result.role == Tensor::Folded && !graph.readsOnlyKnown(stage.roots()))
      return "is folded, but needs something from a call";
    written[result.role == Tensor::Part ? result.whole : stage.result] = true;
    return "";
  }

  const Graph &graph;
  std::vector<bool> written;
};

} // namespace

llvm::Error verify(const Graph &graph) {
  Verifier verifier(graph);
  for (const Stage &stage : graph.stages)
    if (StringRef fault = verifier.check(stage); !fault.empty())
      return llvm::createStringError("the stage '" + stage.name + "' " + fault);
  return llvm::Error::success();
}

} // namespace tw
