#include "schedule/KernelKeys.h"

namespace tw {

KernelKeys::KernelKeys(const Graph &graph, ArrayRef<RegisterTile> registerTiles)
    : graph(graph) {
  for (auto [stage, tile] : llvm::zip_equal(graph.stages, registerTiles)) {
    Fingerprint print(graph);
    print.add(stage, tile.vectorLoop.value_or(-1), tile.lanes, tile.vectors,
              tile.rowLoops, tile.rows, tile.dotLoop.value_or(-1), tile.dots,
              tile.outerLoops, tile.reductionLoops, tile.transposes,
              tile.columnOperand, tile.rowOperand);
    for (TensorId id : print.tensors)
      print.add(graph.tensors[id]);
    digests.emplace_back(print.digest(), print.tensors);
  }
}

Fingerprint KernelKeys::of(ArrayRef<unsigned> stages) const {
  Fingerprint print(graph);
  for (unsigned stage : stages) {
    print.add(digests[stage].first);
    for (TensorId id : digests[stage].second)
      print.add(print.numberOf(id));
  }
  return print;
}

} // namespace tw
