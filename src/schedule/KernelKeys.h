/// Finds equal kernels, so that each is searched and emitted once.
#pragma once

#include "graph/Fingerprint.h"
#include "schedule/Schedule.h"

namespace tw {

class KernelKeys {
public:
  KernelKeys(const Graph &graph, ArrayRef<RegisterTile> registerTiles);

  /// Equal for `stages` that compute alike from the tensors and symbols that it
  /// lists.
  Fingerprint of(ArrayRef<unsigned> stages) const;

private:
  struct StageKey {
    std::string digest;
    SmallVector<TensorId> tensors;
    SmallVector<unsigned> symbols;
  };

  const Graph &graph;
  std::vector<StageKey> stageKeys;
};

} // namespace tw
