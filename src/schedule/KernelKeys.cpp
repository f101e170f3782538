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
    stageKeys.push_back({print.digest(), print.tensors, print.symbols});
  }
}

Fingerprint KernelKeys::of(ArrayRef<unsigned> stages) const {
  Fingerprint print(graph);
  for (unsigned stage : stages) {
    const StageKey &key = stageKeys[stage];
    print.add(key.digest);
    for (TensorId id : key.tensors)
      print.add(print.numberOf(id));
    for (unsigned symbol : key.symbols)
      print.add(print.numberOfSymbol(symbol));
  }
  return print;
}

} // namespace tw
