/// Finds equal kernels, so that each is searched and emitted once.
#pragma once

#include "graph/Fingerprint.h"
#include "schedule/Schedule.h"

namespace tw {

class KernelKeys {
public:
  KernelKeys(const Graph &graph, ArrayRef<RegisterTile> registerTiles);

  /// Equal for `stages` that compute alike from the tensors that it lists.
  Fingerprint of(ArrayRef<unsigned> stages) const;

private:
  const Graph &graph;
  /// Per stage.
  std::vector<std::pair<std::string, SmallVector<TensorId>>> digests;
};

} // namespace tw
